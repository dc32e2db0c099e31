// Package google replaces the google provider's tokens, and gke-gcloud-auth-plugin.
package google

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sources/gke"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

const (
	impersonationType = "google_service_account_access_token"
	impersonateFlag   = "impersonate_service_account"
	adcFlag           = "use_application_default_credentials"
	// maxImpersonations ends a chain of providers that leads back to itself.
	maxImpersonations = 4
)

// Rule writes calls of gke.
func Rule() rules.Rule {
	return rules.Rule{
		Source: "gke",
		Types:  []string{"google_client_config", impersonationType}, FromBlock: fromTokenBlock,
		Programs: []string{"gke-gcloud-auth-plugin"}, FromProgram: fromPluginBlock,
		Locate: locate,
	}
}

func providerOf(instance tfconfig.Instance) (tfconfig.ProviderConfig, error) {
	return instance.Provider("google", "google-beta")
}

func fromTokenBlock(reads rules.Reads) (*tfconfig.Call, error) {
	provider, err := providerOf(reads.From)
	if err = cmp.Or(reads.OnlyToken("access_token"), err); err != nil {
		return nil, err
	}
	call := tfconfig.NewCall("gke")
	call.Add("credentials", tfconfig.String(googleauth.OrderTerraform))
	accounts, err := carryIdentity(call, reads.From, 0)
	if err != nil {
		return nil, err
	}
	if len(accounts) == 1 {
		call.Carry(impersonateFlag, accounts[0])
	} else if len(accounts) > 1 {
		var parts []tfconfig.Expr
		for _, account := range accounts {
			if account.MayBeEmpty() {
				return nil, account.At.Remarkf("this may be empty, and is one of several service accounts that are impersonated in turn")
			}
			parts = append(parts, tfconfig.String(","), account)
		}
		call.Add(impersonateFlag, tfconfig.Join(parts[1:]...))
	}
	call.Carry("project", provider.Get("project"))
	return call, nil
}

// carryIdentity carries the credential that a block's token starts from, and
// returns the service accounts that are then impersonated, in order.
func carryIdentity(call *tfconfig.Call, from tfconfig.Instance, depth int) ([]tfconfig.Expr, error) {
	provider, err := providerOf(from)
	settings, settingsErr := from.Settings()
	if err = cmp.Or(err, settingsErr, checkProvider(provider.Body)); err != nil {
		return nil, err
	}
	call.Caveats = append(call.Caveats, provider.Caveats...)
	accounts, err := carryBase(call, provider.Body, depth)
	if err != nil {
		return nil, err
	}
	accounts, err = appendImpersonation(accounts, provider.Get("impersonate_service_account_delegates"), provider.Get(impersonateFlag))
	scopes := provider.Get("scopes")
	if err == nil && from.Type == impersonationType {
		accounts, err = appendImpersonation(accounts, settings.Get("delegates"), settings.Get("target_service_account"))
		scopes = settings.Get("scopes")
	}
	if err == nil && depth == 0 {
		err = checkScopes(scopes)
	}
	return accounts, err
}

func carryBase(call *tfconfig.Call, provider tfconfig.Body, depth int) ([]tfconfig.Expr, error) {
	if token := provider.Get("access_token"); token.IsSet() {
		origin, _ := token.Trace("") // any other token gets the remark below
		if origin.Type != impersonationType || !origin.Path.Is("access_token") || origin.When.IsSet() || depth == maxImpersonations {
			return nil, token.At.Remarkf("the google provider's access_token cannot be carried over").WithFix("move it to GOOGLE_OAUTH_ACCESS_TOKEN")
		}
		return carryIdentity(call, origin.Instance, depth+1)
	}
	credentials := provider.Get("credentials")
	if !credentials.IsSet() {
		return nil, nil
	}
	path, isFile := credentials.Argument("file")
	if text, ok := credentials.Constant(); !isFile && ok && !strings.Contains(text, "{") || credentials.IsDynamicCredential() {
		path, isFile = credentials, true
	}
	if !isFile {
		return nil, credentials.At.Remarkf("the google provider's credentials may be the key itself, which is not copied").
			WithFix("write it as file(PATH), or move it to GOOGLE_CREDENTIALS")
	}
	// The block wins over a token in the environment, which the variable alone does not.
	call.Env = append(call.Env, tfconfig.Setting{Name: "GOOGLE_CREDENTIALS", Value: path}, tfconfig.Setting{Name: "GOOGLE_OAUTH_ACCESS_TOKEN", Value: tfconfig.String("")})
	return nil, nil
}

func appendImpersonation(accounts []tfconfig.Expr, delegates, target tfconfig.Expr) ([]tfconfig.Expr, error) {
	list, written := delegates.List()
	switch {
	case !delegates.IsSet() && !target.IsSet():
		return accounts, nil
	case delegates.IsSet() && (!written || !target.IsSet()):
		return nil, delegates.At.Remarkf("the delegates are not a list that is written out beside its target")
	}
	for _, delegate := range list {
		account, _ := delegate.CutPrefix("projects/-/serviceAccounts/")
		accounts = append(accounts, account)
	}
	return append(accounts, target), nil
}

// checkScopes refuses a token that does not show its e-mail address, as ours do.
func checkScopes(scopes tfconfig.Expr) error {
	list, _ := scopes.List()
	if !scopes.IsSet() || slices.ContainsFunc(list, func(scope tfconfig.Expr) bool {
		return scope.Is("userinfo-email") || scope.Is("https://www.googleapis.com/auth/userinfo.email")
	}) {
		return nil
	}
	return scopes.At.Remarkf("these scopes may lack userinfo.email, so the cluster may know the account by its number, and kube-cred's token would show its address").
		WithFix("bind the address in RBAC, and add that scope")
}

// checkProvider refuses every setting that is not known to be carried over or
// to have no bearing on the identity.
func checkProvider(provider tfconfig.Body) error {
	known := strings.Fields(`
		credentials access_token impersonate_service_account impersonate_service_account_delegates scopes project
		alias version region zone billing_project user_project_override request_timeout request_reason batching poll_interval deletion_policy
		default_labels add_terraform_attribution_label terraform_attribution_label_addition_strategy`)
	for _, item := range provider.Items {
		if api, ok := strings.CutSuffix(item.Name, "_custom_endpoint"); ok && api != "iam_credentials" && api != "container" {
			known = append(known, item.Name)
		}
	}
	if item, found := provider.Other(known...); found {
		return item.At.Remarkf("the google provider's %s cannot be carried over", item.Name)
	}
	return nil
}

// fromPluginBlock does what `adopt` does, for arguments that are expressions.
func fromPluginBlock(program tfconfig.Program) (*tfconfig.Call, error) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	gke.Definition().New().Flags(flags)
	old, err := program.Args(func(written string) *pflag.Flag {
		if name := strings.TrimLeft(written, "-"); name != "use_edge_cloud" {
			return flags.Lookup(name)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	adc, given := old.Flag(adcFlag)
	if !old.HasWords() || adc.When.IsSet() || adc.Value.IsSet() && !adc.Value.Is("true") && !adc.Value.Is("false") {
		return nil, program.Exec.At.Remarkf("its arguments do not show whether it uses gcloud's account or Application Default Credentials")
	}
	order, kept := googleauth.OrderGcloud, []string{"account", impersonateFlag, "project"}
	if given && !adc.Value.Is("false") {
		order, kept = googleauth.OrderADC, []string{"project"}
	}
	call := tfconfig.NewCall("gke")
	call.Add("credentials", tfconfig.String(order))
	for _, flag := range old.Flags {
		if slices.Contains(kept, flag.Name) {
			call.Flags = append(call.Flags, flag)
		}
	}
	namesAccount := slices.ContainsFunc(call.Flags, func(flag tfconfig.Flag) bool { return flag.Name == "account" || flag.Name == impersonateFlag })
	if err := gke.LostFromGcloud(rules.EnvOf(program), namesAccount); err != nil && order == googleauth.OrderGcloud {
		return nil, program.Exec.At.Remarkf("%v", err)
	}
	return call, nil
}

// locate has the call look the cluster up where the module creates or reads it.
func locate(call *tfconfig.Call, cluster rules.Cluster) (bool, error) {
	host := cluster.Host
	kind, known := endpointKind(host.Path)
	if host.Type != "google_container_cluster" || !known {
		return false, nil
	}
	settings, err := host.Settings()
	provider, providerErr := providerOf(host.Instance)
	if err = cmp.Or(err, providerErr); err != nil {
		return false, err
	}
	name := host.Attribute("name")
	if host.Kind == tfconfig.Data {
		name = settings.Get("name")
	}
	project, location := settings.Get("project").Or(provider.Get("project")), settings.Get("location")
	if project.MayBeEmpty() || location.MayBeEmpty() {
		return false, host.At.Remarkf("the gateway needs the project and location of %s before it exists", host.Address).WithFix("set both in that block")
	}
	call.Drop("project", "location", "cluster", "endpoint")
	call.Add("project", project)
	call.Add("location", location)
	call.Add("cluster", name)
	if kind != "" {
		call.Add("endpoint", tfconfig.String(kind))
	}
	return true, nil
}

// endpointKind returns the --endpoint for one of a cluster's attributes.
func endpointKind(path tfconfig.Path) (kind string, known bool) {
	switch {
	case path.Is("private_cluster_config", "0", "private_endpoint"):
		return "private", true
	case path.Is("private_cluster_config", "0", "public_endpoint"):
		return "public", true
	case path.Is("control_plane_endpoints_config", "0", "dns_endpoint_config", "0", "endpoint"):
		return "dns", true
	}
	return "", path.Is("endpoint")
}
