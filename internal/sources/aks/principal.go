package aks

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/github"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// exchangeAudience is what Entra ID expects of a federated JWT.
const exchangeAudience = "api://AzureADTokenExchange"

// principal is who a caller is to Azure, and what proves it.
type principal struct {
	method, origin               string
	tenant, client, subscription string
	cloud                        azureCloud
	skipInstanceDiscovery        bool

	secret, password, assertion string
	certificate                 []byte
	// proofFrom names the file or variable of whichever of those is set.
	proofFrom string
	// github has the variables by which a JWT for githubAudience is minted.
	github                     *caller.Caller
	githubAudience             string
	managedResource, loginHint string
	cli                        cliAccount
}

// choose reads the settings as kubelogin does if --login is given, and otherwise
// as the azurerm provider does.
func (s *source) choose(c *caller.Caller) (who *principal, err error) {
	who = &principal{
		method: s.login, tenant: s.tenant, client: s.client, subscription: cmp.Or(s.subscription, c.Getenv("ARM_SUBSCRIPTION_ID")),
		skipInstanceDiscovery: s.skipInstanceDiscovery, managedResource: s.managedResource, loginHint: s.loginHint,
	}
	r := principalReader{source: s, c: c, who: who, environment: s.environment, authority: s.authority}
	if s.login == "" {
		err = r.likeProvider()
	} else {
		err = r.likeKubelogin()
	}
	switch {
	case err != nil:
	case who.method != loginCLI:
		who.cloud, err = cloudNamed(r.environment)
	default:
		if err = r.readCLI(); err == nil {
			who.cloud, err = r.cliCloud()
		}
	}
	if err != nil {
		return nil, err
	}
	if address, err := url.Parse(r.authority); r.authority != "" && (err != nil || address.Scheme != "https" || address.Host == "") {
		return nil, fault.New(fault.Usage, "the authority host is not an https URL", "write --authority-host or AZURE_AUTHORITY_HOST like https://login.microsoftonline.com/")
	}
	who.cloud.authority = strings.TrimSuffix(cmp.Or(r.authority, who.cloud.authority), "/") + "/"
	return who, who.check()
}

var tenantForm = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)

func (who *principal) isPerson() bool { return who.method == loginDevice || who.method == loginBrowser }

func (who *principal) check() error {
	if who.isPerson() {
		who.client = cmp.Or(who.client, aksClientID)
	}
	switch {
	case who.tenant != "" && !tenantForm.MatchString(who.tenant):
		return fault.New(fault.Usage, "the tenant is neither an id nor a domain", "correct --tenant-id, AZURE_TENANT_ID or ARM_TENANT_ID")
	case who.method == loginCLI || who.method == loginManaged:
	case who.tenant == "":
		return fault.New(fault.Usage, "the login "+who.method+" needs a tenant", "add --tenant-id")
	case who.client == "":
		return fault.New(fault.Usage, "the login "+who.method+" needs the application's id", "add --client-id")
	}
	return nil
}

// managedVariables tell the library where a host's identity is served.
func managedVariables() []string {
	return strings.Fields("IDENTITY_ENDPOINT IDENTITY_HEADER IDENTITY_SERVER_THUMBPRINT IMDS_ENDPOINT MSI_ENDPOINT MSI_SECRET DEFAULT_IDENTITY_CLIENT_ID")
}

func (who *principal) identity(c *caller.Caller) sources.Identity {
	identity := sources.Identity{Logins: make([]sources.Inputs, 1), InteractiveLogin: who.isPerson(), Server: who.cloud.authority, Origin: who.origin}
	login, method := &identity.Logins[0], who.method
	if who.isPerson() { // one login serves both ways of signing in
		method = loginBrowser
	}
	login.Add("azure", method, who.cloud.authority, who.cloud.manager, who.tenant, who.client, who.managedResource, who.loginHint, who.proofFrom)
	for _, secret := range []string{who.secret, string(who.certificate), who.password, who.assertion} {
		login.AddSecret(secret)
	}
	identity.Supplied = who.supplied()
	read := []string{"AZURE_REGIONAL_AUTHORITY_NAME"}
	switch {
	case who.github != nil:
		_ = github.Identify(who.github, login, who.githubAudience) // choose has checked
	case who.method == loginManaged:
		read = managedVariables()
		login.AddEnv(c, read...)
	case who.method == loginCLI:
		identity.OwnProcess = libraryRunsCLI
		login.Add(who.cli.dir, who.cli.program, who.cli.TenantID, who.cli.User.Name, who.cli.User.Type, who.cli.User.ManagedIdentity)
	}
	for _, name := range read {
		if value, set := c.LookupEnv(name); set {
			identity.LibraryEnv = append(identity.LibraryEnv, name+"="+value)
		}
	}
	return identity
}

func (who *principal) supplied() sources.Supplied {
	switch {
	case who.isPerson():
		return sources.Supplied{}
	case who.method == loginCLI:
		return sources.Supplied{What: "the Azure CLI's login of " + who.cli.User.Name, HowToEnd: "run `az logout`"}
	case who.method == loginManaged:
		return sources.Supplied{What: "this machine's managed identity", HowToEnd: "take it away from the machine in Azure"}
	}
	return sources.Supplied{What: "the credential of the application " + who.client, HowToEnd: "delete it in Entra ID"}
}
