package aks

import (
	"cmp"
	"encoding/base64"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/github"
)

// reading fills in a principal from flags, variables and files.
type reading struct {
	*source
	c                      *caller.Caller
	who                    *principal
	environment, authority string
}

// override returns the last of the variables that is set, even to nothing, or else the value.
func (r *reading) override(value string, variables ...string) string {
	for _, name := range variables {
		if set, ok := r.c.LookupEnv(name); ok && !r.ignoreVariables {
			value = set
		}
	}
	return value
}

// likeKubelogin lets variables win over flags, as that program does.
func (r *reading) likeKubelogin() (err error) {
	who := r.who
	names := func(arm string, others ...string) []string {
		if r.useARMVariables {
			return []string{arm}
		}
		return others
	}
	who.method = r.override(who.method, "AAD_LOGIN_METHOD")
	who.origin = "--login " + who.method
	who.tenant = r.override(who.tenant, names("ARM_TENANT_ID", "AZURE_TENANT_ID")...)
	who.client = r.override(who.client, names("ARM_CLIENT_ID", "AAD_SERVICE_PRINCIPAL_CLIENT_ID", "AZURE_CLIENT_ID")...)
	switch who.method {
	case loginCLI:
		who.client = ""
	case loginManaged:
		who.tenant = ""
	case loginDevice, loginBrowser:
	case loginPrincipal:
		if path := r.override(r.certificateFile, names("ARM_CLIENT_CERTIFICATE_PATH", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE", "AZURE_CLIENT_CERTIFICATE_PATH")...); path != "" {
			return r.readCertificate(path, r.override("", names("ARM_CLIENT_CERTIFICATE_PASSWORD", "AAD_SERVICE_PRINCIPAL_CLIENT_CERTIFICATE_PASSWORD", "AZURE_CLIENT_CERTIFICATE_PASSWORD")...))
		}
		if who.secret = r.override("", names("ARM_CLIENT_SECRET", "AAD_SERVICE_PRINCIPAL_CLIENT_SECRET", "AZURE_CLIENT_SECRET")...); who.secret != "" {
			return nil
		} else if r.secretFile == "" {
			return fault.New(fault.LoginRequired, "the login spn has no secret or certificate", "set AZURE_CLIENT_SECRET, or add --client-secret-file or --client-certificate")
		}
		who.proofFrom = r.secretFile
		who.secret, err = sources.ReadSecret(r.c, r.secretFile, "--client-secret-file")
	case loginWorkload:
		who.client, r.authority = r.override(who.client, "AZURE_CLIENT_ID"), r.override(r.authority, "AZURE_AUTHORITY_HOST")
		if r.githubAudience != "" || r.c.Getenv(github.URLVariable) != "" && r.c.Getenv(github.TokenVariable) != "" {
			return r.useGitHub(r.c)
		}
		return r.readAssertion(r.override(r.tokenFile, "AZURE_FEDERATED_TOKEN_FILE"))
	default:
		return fault.New(fault.Usage, "AAD_LOGIN_METHOD names a login that kube-cred does not have", "unset it, or set it to one of "+strings.Join(logins(), ", "))
	}
	return err
}

// likeProvider lets flags win over variables, as the provider's block does, and
// takes the first method that is set up.
func (r *reading) likeProvider() (err error) {
	c, who := r.c, r.who
	isOn := func(name string) bool {
		on, _ := strconv.ParseBool(c.Getenv(name))
		return on
	}
	if c.Getenv("ARM_METADATA_HOSTNAME")+c.Getenv("ARM_MSI_ENDPOINT") != "" {
		return fault.New(fault.Usage, "ARM_METADATA_HOSTNAME and ARM_MSI_ENDPOINT are not supported", "unset them for kube-cred, or choose the identity with --login")
	}
	r.environment = cmp.Or(r.environment, c.Getenv("ARM_ENVIRONMENT"))
	who.origin, who.tenant, who.client = "the ARM_* variables", cmp.Or(who.tenant, c.Getenv("ARM_TENANT_ID")), cmp.Or(who.client, c.Getenv("ARM_CLIENT_ID"))
	if path := c.Getenv("ARM_CLIENT_ID_FILE_PATH"); who.client == "" && path != "" {
		if who.client, err = sources.ReadSecret(c, path, "ARM_CLIENT_ID_FILE_PATH"); err != nil {
			return err
		}
	}
	inPod := isOn("ARM_USE_AKS_WORKLOAD_IDENTITY")
	if inPod {
		who.tenant, who.client = cmp.Or(who.tenant, c.Getenv("AZURE_TENANT_ID")), cmp.Or(who.client, c.Getenv("AZURE_CLIENT_ID"))
	}
	certificate, secretFile := cmp.Or(r.certificateFile, c.Getenv("ARM_CLIENT_CERTIFICATE_PATH")), cmp.Or(r.secretFile, c.Getenv("ARM_CLIENT_SECRET_FILE_PATH"))
	named := who.tenant != "" && who.client != "" || r.certificateFile+r.secretFile != ""
	who.method = loginPrincipal
	switch inline := c.Getenv("ARM_CLIENT_CERTIFICATE"); {
	case r.githubAudience != "":
		who.method, who.origin = loginWorkload, "GitHub Actions"
		return r.useGitHub(c)
	case r.tokenFile != "":
		who.method = loginWorkload
		return r.readAssertion(r.tokenFile)
	case named && certificate != "":
		return r.readCertificate(certificate, c.Getenv("ARM_CLIENT_CERTIFICATE_PASSWORD"))
	case named && inline != "":
		who.password = c.Getenv("ARM_CLIENT_CERTIFICATE_PASSWORD")
		if who.certificate, err = base64.StdEncoding.DecodeString(strings.TrimSpace(inline)); err != nil {
			return fault.New(fault.Usage, "ARM_CLIENT_CERTIFICATE is not base64", "set it to a PFX file in base64")
		}
	case named && secretFile != "":
		who.proofFrom = secretFile
		who.secret, err = sources.ReadSecret(c, secretFile, "--client-secret-file or ARM_CLIENT_SECRET_FILE_PATH")
	case named && c.Getenv("ARM_CLIENT_SECRET") != "":
		who.secret = strings.TrimSpace(c.Getenv("ARM_CLIENT_SECRET"))
	default:
		if named && (inPod || isOn("ARM_USE_OIDC")) {
			if found, err := r.federateLikeProvider(inPod); found {
				who.method = loginWorkload
				return err
			}
		}
		return r.fallBackLikeProvider(isOn("ARM_USE_MSI"), c.Getenv("ARM_USE_CLI") == "" || isOn("ARM_USE_CLI"))
	}
	return err
}

func (r *reading) federateLikeProvider(inPod bool) (found bool, err error) {
	c := r.c
	path := c.Getenv("ARM_OIDC_TOKEN_FILE_PATH")
	if inPod {
		path = cmp.Or(path, c.Getenv("AZURE_FEDERATED_TOKEN_FILE"))
	}
	address, token := cmp.Or(c.Getenv("ARM_OIDC_REQUEST_URL"), c.Getenv(github.URLVariable)), cmp.Or(c.Getenv("ARM_OIDC_REQUEST_TOKEN"), c.Getenv(github.TokenVariable))
	switch r.who.assertion = strings.TrimSpace(c.Getenv("ARM_OIDC_TOKEN")); {
	case r.who.assertion != "":
		return true, nil
	case path != "":
		return true, r.readAssertion(path)
	case c.Getenv("ARM_ADO_PIPELINE_SERVICE_CONNECTION_ID")+c.Getenv("ARM_OIDC_AZURE_SERVICE_CONNECTION_ID") != "":
		return true, fault.New(fault.Usage, "an Azure Pipelines service connection is not supported", "have the pipeline set ARM_OIDC_TOKEN, or log in with the Azure CLI")
	case address != "" && token != "":
		return true, r.useGitHub(caller.New([]string{github.URLVariable + "=" + address, github.TokenVariable + "=" + token}, "/"))
	}
	return false, nil
}

func (r *reading) fallBackLikeProvider(managed, cli bool) error {
	switch {
	case managed || r.managedResource != "":
		r.who.method, r.who.origin, r.who.tenant = loginManaged, "the machine's managed identity", ""
	case cli:
		r.who.method, r.who.client = loginCLI, ""
	default:
		return fault.New(fault.LoginRequired, "the ARM_* variables give no identity, and ARM_USE_CLI is off", "set ARM_TENANT_ID, ARM_CLIENT_ID and a secret, a certificate or ARM_USE_OIDC")
	}
	return nil
}

func (r *reading) useGitHub(job *caller.Caller) error {
	r.who.github, r.who.githubAudience = job, cmp.Or(r.githubAudience, exchangeAudience)
	return github.Identify(job, new(sources.Inputs), "")
}

func (r *reading) readAssertion(path string) (err error) {
	if path == "" {
		return fault.New(fault.LoginRequired, "the login workloadidentity has no JWT", "set AZURE_FEDERATED_TOKEN_FILE, or add --federated-token-file or --jwt-github")
	}
	r.who.proofFrom = path
	r.who.assertion, err = sources.ReadSecret(r.c, path, "the setting for the federated token")
	return err
}

func (r *reading) readCertificate(path, password string) (err error) {
	who := r.who
	if who.certificate, err = r.c.ReadFile(path); err != nil {
		return fault.Wrap(fault.LoginRequired, sources.WithoutPath(err), "cannot read the application's certificate", "correct --client-certificate, or the variable that names it")
	}
	if who.proofFrom, who.password = path, password; password == "" && r.passwordFile != "" {
		who.password, err = sources.ReadSecret(r.c, r.passwordFile, "--client-certificate-password-file")
	}
	return err
}
