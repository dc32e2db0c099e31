// Package aks issues credentials for Azure Kubernetes Service, in place of
// Azure's kubelogin.
package aks

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The values of --login.
const (
	loginCLI       = "azurecli"
	loginWorkload  = "workloadidentity"
	loginPrincipal = "spn"
	loginManaged   = "msi"
	loginDevice    = "devicecode"
	loginBrowser   = "interactive"
)

// Logins returns the values of --login.
func Logins() []string {
	return []string{loginCLI, loginWorkload, loginPrincipal, loginManaged, loginDevice, loginBrowser}
}

// AKS's own applications have the same ids in every cloud.
const (
	aksServerID = "6dae42f8-4368-4678-94ff-3960e28e3630"
	aksClientID = "80faf920-1908-4b52-b5ef-a8e7bedfc67a"
)

// Definition describes the aks source.
func Definition() sources.Definition {
	return sources.Definition{
		Name: "aks", Summary: "A credential for Azure Kubernetes Service, as from Azure's kubelogin",
		Examples: []string{
			"kube-cred aks",
			"kube-cred aks --login workloadidentity",
			"kube-cred kubeconfig aks --subscription 00000000-0000-0000-0000-000000000000 --resource-group prod --cluster-name prod",
		},
		New: func() sources.Source { return new(source) }, Convert: convert, AfterVersion1: true,
		Search: func() sources.Search { return new(search) },
	}
}

type source struct {
	login, tenant, client, serverID, environment, authority                               string
	secretFile, certificateFile, passwordFile, tokenFile, githubAudience, managedResource string
	redirectURL, loginHint                                                                string
	useARMVariables, ignoreVariables, skipInstanceDiscovery                               bool

	subscription, resourceGroup, cluster string
	admin                                bool
}

func (s *source) Flags(fs *pflag.FlagSet) {
	sources.ChoiceVar(fs, &s.login, "login", "", "the `method`: "+strings.Join(Logins(), ", ")+" (default the one that Terraform's azurerm provider would use)", Logins()...)
	fs.StringVar(&s.tenant, "tenant-id", "", "the Entra ID `tenant`")
	fs.StringVar(&s.client, "client-id", "", "the `id` of the application or managed identity")
	sources.PathVar(fs, &s.secretFile, "client-secret-file", "a `file` with the application's secret")
	sources.PathVar(fs, &s.certificateFile, "client-certificate", "a PEM or PFX `file` with the application's certificate and key")
	sources.PathVar(fs, &s.passwordFile, "client-certificate-password-file", "a `file` with the password of that PFX file")
	sources.PathVar(fs, &s.tokenFile, "federated-token-file", "a `file` with a JWT that the application trusts")
	fs.StringVar(&s.githubAudience, "jwt-github", "", "federate with a JWT from GitHub Actions for this `audience`, usually "+exchangeAudience)
	fs.StringVar(&s.managedResource, "identity-resource-id", "", "the resource `id` of a managed identity, in place of its client id")
	fs.StringVar(&s.serverID, "server-id", "", "the `id` of the application that the token is for (default AKS's own); it also says that the cluster uses Entra ID")
	fs.StringVar(&s.environment, "environment", "", "the `cloud`: AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud")
	fs.StringVar(&s.authority, "authority-host", "", "the `URL` of Entra ID, in place of the cloud's")
	fs.StringVar(&s.redirectURL, "redirect-url", "", "the loopback `URL` that the browser comes back to (default localhost, on a free port)")
	fs.StringVar(&s.loginHint, "login-hint", "", "the `account` to log in as; each has a login of its own")
	fs.BoolVar(&s.useARMVariables, "use-azurerm-env-vars", false, "with --login, read the ARM_* variables instead of AZURE_* and AAD_*")
	fs.BoolVar(&s.ignoreVariables, "disable-environment-override", false, "with --login, read none of the variables that would win over flags")
	fs.BoolVar(&s.skipInstanceDiscovery, "disable-instance-discovery", false, "do not ask Microsoft whether --authority-host is one of its own")
	fs.StringVar(&s.subscription, "subscription", "", "the `id` of the cluster's subscription (default $ARM_SUBSCRIPTION_ID, else the Azure CLI's)")
	fs.StringVar(&s.resourceGroup, "resource-group", "", "the cluster's resource `group`, for finding its endpoint")
	fs.StringVar(&s.cluster, "cluster-name", "", "the cluster's `name`, for finding its endpoint")
	fs.BoolVar(&s.admin, "admin", false, "give the certificate of the cluster's local administrator")
	sources.Mark(fs, sources.AnnotationLabel, "cluster-name")
}

func (s *source) Validate() error {
	_, err := cloudNamed(s.environment)
	switch {
	case err != nil && s.login != loginCLI: // az may know other clouds
		return err
	case (s.cluster == "") != (s.resourceGroup == ""):
		return fault.New(fault.Usage, "--cluster-name and --resource-group need each other", "add the other; `kube-cred clusters aks` lists both")
	case s.admin && (s.cluster == "" || s.serverID != ""):
		return fault.New(fault.Usage, "--admin needs a cluster, and takes no --server-id", "give --resource-group and --cluster-name")
	case s.githubAudience != "" && (s.tokenFile != "" || s.login != "" && s.login != loginWorkload):
		return fault.New(fault.Usage, "--jwt-github contradicts --login or --federated-token-file", "keep one")
	case s.redirectURL != "":
		return browser.CheckRedirect(s.redirectURL)
	}
	return nil
}

// asksCluster says that only Resource Manager can tell which credential to give.
func (s *source) asksCluster() bool { return s.cluster != "" && s.serverID == "" }

// Identify keeps the cluster out of the login, since one token opens every cluster.
func (s *source) Identify(c *caller.Caller) (sources.Identity, error) {
	who, err := s.choose(c)
	if err != nil {
		return sources.Identity{}, err
	}
	identity := who.identity(c)
	firstLogin := func(kind string) sources.Inputs {
		login := who.identity(c).Logins[0]
		login.Add(cmp.Or(s.serverID, aksServerID), kind)
		return login
	}
	// Only a target with a cluster needs a token for Resource Manager.
	if identity.Logins[0] = firstLogin(strconv.FormatBool(s.cluster != "")); who.isPerson() {
		identity.Shared = &sources.SharedLogin{Inputs: firstLogin("either"), Others: []sources.Inputs{firstLogin(strconv.FormatBool(s.cluster == ""))}}
	}
	identity.Issue.Add("aks")
	if identity.Issue.Offline = !s.asksCluster(); s.cluster == "" {
		return identity, nil
	}
	if who.subscription == "" {
		return identity, fault.New(fault.Usage, "the cluster's subscription is not known", "add --subscription, or set ARM_SUBSCRIPTION_ID")
	}
	identity.Discover, identity.Location = new(sources.Inputs), who.subscription+" "+s.resourceGroup
	identity.Discover.Add("aks", s.clusterURL(who), strconv.FormatBool(s.admin))
	if s.asksCluster() {
		identity.Issue.Add(s.clusterURL(who), strconv.FormatBool(s.admin))
	}
	if s.asksCluster() && !who.isPerson() {
		identity.Logins[0].Add("may lack the cluster's token")
	}
	return identity, nil
}

// Pins record the subscription, within which a resource group and a name are
// unique.
func (s *source) Pins(c *caller.Caller, _ kube.Endpoint) sources.Pins {
	who, err := s.choose(c)
	if err != nil || s.cluster == "" {
		return sources.Pins{Vague: err != nil}
	}
	pins := sources.Pins{
		Cluster:    []sources.Pin{{Flag: "subscription", Variable: "ARM_SUBSCRIPTION_ID", Value: who.subscription}},
		Qualifiers: []string{s.resourceGroup, who.subscription},
	}
	if dir := c.Getenv("AZURE_CONFIG_DIR"); dir != "" && who.method == loginCLI {
		pins.Machine = []sources.Pin{{Variable: "AZURE_CONFIG_DIR", Value: c.Path(dir)}}
	}
	return pins
}

func (s *source) Principal(c *caller.Caller) (inputs sources.Inputs, err error) {
	who, err := s.choose(c)
	if err != nil {
		return inputs, err
	}
	if who.method == loginCLI && strings.EqualFold(who.tenant, who.cli.TenantID) { // whether or not a flag names it
		who.tenant = ""
	}
	inputs.Include(who.identity(c).Logins...)
	inputs.Add(s.clusterScope(), strconv.FormatBool(s.admin))
	return inputs, nil
}

func (s *source) Issue(ctx context.Context, c *caller.Caller, login sources.Login) (kube.Credential, error) {
	held, err := sources.Decode[tokens](login)
	if err != nil {
		return kube.Credential{}, err
	}
	if s.asksCluster() {
		listed, err := s.listCredential(ctx, c, held)
		if err != nil || listed.Certificate != "" {
			return kube.Credential{Certificate: listed.Certificate, Key: listed.Key, Stored: true, Subject: listed.Claims().Subject}, err
		}
	}
	if held.Cluster != "" {
		return kube.Credential{Token: held.Cluster, Expires: login.Expires}, nil
	}
	who, err := s.choose(c)
	if err != nil {
		return kube.Credential{}, err
	}
	token, err := who.token(ctx, c, s.clusterScope())
	return kube.Credential{Token: token.Token, Expires: token.ExpiresOn.Round(0)}, err
}
