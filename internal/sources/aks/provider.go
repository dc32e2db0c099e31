package aks

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// switches are the provider's ARM_USE_* variables.
type switches struct{ oidc, inPod, managed, cli bool }

func (r *principalReader) readSwitches() (on switches, err error) {
	read := func(name string, otherwise bool) bool {
		value, parseErr := strconv.ParseBool(cmp.Or(r.c.Getenv(name), strconv.FormatBool(otherwise)))
		if parseErr != nil { // to take it as off would lead to the next identity
			err = fault.New(fault.Usage, name+" is neither true nor false", "correct it, or unset it")
		}
		return value
	}
	on = switches{read("ARM_USE_OIDC", false), read("ARM_USE_AKS_WORKLOAD_IDENTITY", false), read("ARM_USE_MSI", false), read("ARM_USE_CLI", true)}
	return on, err
}

// likeProvider lets flags win over variables, as the azurerm provider's block does,
// and takes the first method that is set up.
func (r *principalReader) likeProvider() error {
	c, who := r.c, r.who
	r.environment, who.origin = cmp.Or(r.environment, c.Getenv("ARM_ENVIRONMENT")), "the ARM_* variables"
	on, err := r.readSwitches()
	if err == nil && who.tenant == "" {
		who.tenant, _, err = r.agreed("ARM_TENANT_ID", on.forPod("AZURE_TENANT_ID"))
	}
	if err == nil && who.client == "" {
		who.client, _, err = r.agreed("ARM_CLIENT_ID", "ARM_CLIENT_ID_FILE_PATH", on.forPod("AZURE_CLIENT_ID"))
	}
	if err == nil {
		err = r.proveLikeProvider(on)
	}
	switch {
	case err != nil || who.method != "":
	case on.managed || r.managedResource != "":
		who.method, who.origin, who.tenant = loginManaged, "the machine's managed identity", ""
	case on.cli:
		who.method, who.client = loginCLI, ""
	default:
		err = fault.New(fault.LoginRequired, "the ARM_* variables give no identity, and ARM_USE_CLI is off", "set ARM_TENANT_ID, ARM_CLIENT_ID and a secret, a certificate or ARM_USE_OIDC")
	}
	if who.method != loginCLI && c.Getenv("ARM_METADATA_HOSTNAME") != "" || who.method == loginManaged && c.Getenv("ARM_MSI_ENDPOINT") != "" {
		return fault.New(fault.Usage, "ARM_METADATA_HOSTNAME and ARM_MSI_ENDPOINT are not supported", "unset them for kube-cred, or choose the identity with --login")
	}
	return err
}

// forPod names a variable that counts only with AKS's workload identity.
func (on switches) forPod(variable string) string {
	if !on.inPod {
		return ""
	}
	return variable
}

// agreed returns the setting that any of the variables gives, and the file that it is in,
// if any. Like the provider, it picks none of two that differ.
func (r *principalReader) agreed(variables ...string) (value, file string, err error) {
	var from string
	for _, name := range variables {
		given := strings.TrimSpace(r.c.Getenv(name))
		if name == "" || given == "" {
			continue
		}
		if strings.Contains(name, "_FILE") {
			file = r.c.Getenv(name)
			if given, err = sources.ReadSecret(r.c, file, name); err != nil {
				return "", "", err
			}
		}
		if value != "" && given != value {
			return "", "", fault.New(fault.Usage, from+" and "+name+" disagree, which the azurerm provider refuses too", "unset one of them")
		}
		value, from = given, name
	}
	return value, file, nil
}

// proveLikeProvider sets the method if an application's proof is set up.
func (r *principalReader) proveLikeProvider(on switches) (err error) {
	c, who := r.c, r.who
	named := who.tenant != "" && who.client != "" || r.certificateFile+r.secretFile != ""
	certificate, password := cmp.Or(r.certificateFile, c.Getenv("ARM_CLIENT_CERTIFICATE_PATH")), c.Getenv("ARM_CLIENT_CERTIFICATE_PASSWORD")
	switch inline := c.Getenv("ARM_CLIENT_CERTIFICATE"); {
	case r.githubAudience != "":
		who.method, who.origin = loginWorkload, "GitHub Actions"
		return r.useGitHub(c)
	case r.tokenFile != "":
		who.method = loginWorkload
		return r.readAssertion(r.tokenFile)
	case !named:
		return nil
	case inline != "" && r.certificateFile == "":
		who.password = password
		if who.certificate, err = base64.StdEncoding.DecodeString(strings.TrimSpace(inline)); err != nil {
			return fault.New(fault.Usage, "ARM_CLIENT_CERTIFICATE is not base64", "set it to a PFX file in base64")
		}
	case certificate != "":
		err = r.readCertificate(certificate, password)
	case r.secretFile != "":
		who.proofFrom = r.secretFile
		who.secret, err = sources.ReadSecret(c, r.secretFile, "--client-secret-file")
	default:
		if who.secret, who.proofFrom, err = r.agreed("ARM_CLIENT_SECRET", "ARM_CLIENT_SECRET_FILE_PATH"); err == nil && who.secret == "" {
			return r.federateLikeProvider(on)
		}
	}
	who.method = loginPrincipal
	return err
}

func (r *principalReader) federateLikeProvider(on switches) (err error) {
	if !on.oidc && !on.inPod {
		return nil
	}
	c, who := r.c, r.who
	who.assertion, who.proofFrom, err = r.agreed("ARM_OIDC_TOKEN", "ARM_OIDC_TOKEN_FILE_PATH", on.forPod("AZURE_FEDERATED_TOKEN_FILE"))
	address := cmp.Or(c.Getenv("ARM_OIDC_REQUEST_URL"), c.Getenv(github.URLVariable), c.Getenv("SYSTEM_OIDCREQUESTURI"))
	token := cmp.Or(c.Getenv("ARM_OIDC_REQUEST_TOKEN"), c.Getenv(github.TokenVariable), c.Getenv("SYSTEM_ACCESSTOKEN"))
	switch {
	case err != nil || who.assertion != "":
	case address == "" || token == "":
		return nil
	case address == c.Getenv("SYSTEM_OIDCREQUESTURI") || c.Getenv("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID")+c.Getenv("ARM_OIDC_AZURE_SERVICE_CONNECTION_ID") != "":
		err = fault.New(fault.Usage, "an Azure Pipelines service connection is not supported", "have the pipeline set ARM_OIDC_TOKEN, or log in with the Azure CLI")
	default:
		err = r.useGitHub(caller.New([]string{github.URLVariable + "=" + address, github.TokenVariable + "=" + token}, "/"))
	}
	who.method = loginWorkload
	return err
}
