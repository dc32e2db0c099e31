package aks

import (
	"cmp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// principalReader fills in a principal from flags, variables and files.
type principalReader struct {
	*source
	c                      *caller.Caller
	who                    *principal
	environment, authority string
}

// override returns the last of the variables that is set, even to nothing, or else the value.
func (r *principalReader) override(value string, variables ...string) string {
	for _, name := range variables {
		if set, ok := r.c.LookupEnv(name); ok && !r.ignoreVariables {
			value = set
		}
	}
	return value
}

// likeKubelogin lets variables win over flags, as that program does.
func (r *principalReader) likeKubelogin() (err error) {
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
		return fault.New(fault.Usage, "AAD_LOGIN_METHOD names a login that kube-cred does not have", "unset it, or set it to one of "+strings.Join(Logins(), ", "))
	}
	return err
}

func (r *principalReader) useGitHub(job *caller.Caller) error {
	r.who.github, r.who.githubAudience = job, cmp.Or(r.githubAudience, exchangeAudience)
	return github.Identify(job, new(sources.Inputs), "")
}

func (r *principalReader) readAssertion(path string) (err error) {
	if path == "" {
		return fault.New(fault.LoginRequired, "the login workloadidentity has no JWT", "set AZURE_FEDERATED_TOKEN_FILE, or add --federated-token-file or --jwt-github")
	}
	r.who.proofFrom = path
	r.who.assertion, err = sources.ReadSecret(r.c, path, "the setting for the federated token")
	return err
}

func (r *principalReader) readCertificate(path, password string) (err error) {
	who := r.who
	if who.certificate, err = r.c.ReadFile(path); err != nil {
		return fault.Wrap(fault.LoginRequired, sources.WithoutPath(err), "cannot read the application's certificate", "correct --client-certificate, or the variable that names it")
	}
	if who.proofFrom, who.password = path, password; password == "" && r.passwordFile != "" {
		who.password, err = sources.ReadSecret(r.c, r.passwordFile, "--client-certificate-password-file")
	}
	return err
}
