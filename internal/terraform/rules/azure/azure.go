// Package azure replaces the azurerm provider's certificates, and Azure's kubelogin.
package azure

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources/aks"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

const clusterResource = "azurerm_kubernetes_cluster"

// Rule writes calls of aks.
func Rule() rules.Rule {
	return rules.Rule{
		Source: "aks",
		Types:  []string{clusterResource}, FromBlock: fromClusterBlock, MayBeEmpty: isEmptyUnderEntraID,
		Programs: []string{"kubelogin"}, FromProgram: fromPluginBlock,
		Locate: locate,
	}
}

// fromClusterBlock takes a certificate from kube_config or kube_admin_config. A
// username and password beside it never count, since the certificate wins.
func fromClusterBlock(reads rules.Reads) (*tfconfig.Call, error) {
	from := reads.From
	for _, attribute := range []string{"kube_config", "kube_admin_config"} {
		if !reads.Certificate.Without("base64decode").Is(attribute, "0", "client_certificate") || !reads.Key.Without("base64decode").Is(attribute, "0", "client_key") {
			continue
		}
		call := tfconfig.NewCall("aks")
		if err := cmp.Or(carryIdentity(call, from), nameCluster(call, from)); err != nil {
			return nil, err
		}
		if attribute == "kube_admin_config" {
			call.Flags = append(call.Flags, tfconfig.Flag{Name: "admin"})
		}
		call.Caveats = append(call.Caveats, from.At.Remarkf("%s itself still writes the certificate and its key to the state", from.Address))
		return call, nil
	}
	return nil, from.At.Remarkf("its credential is not the client_certificate and client_key of one kube_config of %s", from.Address).
		WithFix("use those two in place of its token or password, and run this again")
}

// isEmptyUnderEntraID holds for all of kube_config's credentials. kube_admin_config
// has its certificate, or else no item to index.
func isEmptyUnderEntraID(reads rules.Reads) bool {
	return !slices.ContainsFunc([]tfconfig.Path{reads.Token, reads.Certificate, reads.Key}, func(path tfconfig.Path) bool {
		return len(path) > 0 && !path[0].Key.Is("kube_config")
	})
}

func carryIdentity(call *tfconfig.Call, from tfconfig.Instance) error {
	provider, err := from.Provider("azurerm")
	if err != nil {
		return err
	}
	if item, found := provider.Other(strings.Fields(`
		tenant_id client_id environment client_certificate_path client_secret_file_path client_id_file_path oidc_token_file_path
		use_oidc use_msi use_cli use_aks_workload_identity subscription_id
		alias version features skip_provider_registration resource_provider_registrations resource_providers_to_register
		storage_use_azuread partner_id disable_terraform_partner_id disable_correlation_request_id auxiliary_tenant_ids`)...); found {
		return item.At.Remarkf("the azurerm provider's %s cannot be carried over", item.Name).WithFix("move it to the ARM_* variable of that name")
	}
	call.Caveats = append(call.Caveats, provider.Caveats...)
	for _, pair := range [][2]string{
		{"tenant-id", "tenant_id"}, {"client-id", "client_id"}, {"environment", "environment"},
		{"client-certificate", "client_certificate_path"}, {"client-secret-file", "client_secret_file_path"},
	} {
		call.Carry(pair[0], provider.Get(pair[1]))
	}
	for setting := range strings.FieldsSeq("client_id_file_path oidc_token_file_path use_oidc use_msi use_cli use_aks_workload_identity") {
		if err := call.CarryEnv("ARM_"+strings.ToUpper(setting), provider.Get(setting)); err != nil {
			return err
		}
	}
	return nil
}

func nameCluster(call *tfconfig.Call, cluster tfconfig.Instance) error {
	settings, err := cluster.Settings()
	provider, providerErr := cluster.Provider("azurerm")
	if err = cmp.Or(err, providerErr); err != nil {
		return err
	}
	group, name := cluster.Attribute("resource_group_name"), cluster.Attribute("name")
	if cluster.Kind == tfconfig.Data {
		group, name = settings.Get("resource_group_name"), settings.Get("name")
	}
	call.Drop("resource-group", "cluster-name")
	if subscription := provider.Get("subscription_id"); subscription.IsSet() {
		call.Drop("subscription")
		call.Carry("subscription", subscription)
	}
	call.Add("resource-group", group)
	call.Add("cluster-name", name)
	return nil
}

// fromPluginBlock does what `adopt` does, for arguments that are expressions.
func fromPluginBlock(program tfconfig.Program) (*tfconfig.Call, error) {
	flags := aks.KubeloginFlags()
	old, err := program.Args(func(written string) *pflag.Flag {
		if name, isLong := strings.CutPrefix(written, "--"); isLong {
			return flags.Lookup(name)
		} else if len(written) == 2 {
			return flags.ShorthandLookup(written[1:])
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	login, given := old.Flag("login")
	if !given {
		login.Value = tfconfig.String("devicecode")
	}
	if !old.HasWords("get-token") || login.When.IsSet() || !slices.ContainsFunc(aks.Logins(), login.Value.Is) {
		return nil, program.Exec.At.Remarkf("its arguments do not show that it runs get-token with one of the logins %s", strings.Join(aks.Logins(), ", "))
	}
	call := tfconfig.NewCall("aks")
	call.Add("login", login.Value)
	env, _ := program.Env() // one that is not written out stays as it is
	override, overridden := old.Flag("disable-environment-override")
	readsVariables := !overridden || override.Value.Is("false")
	if method := env.Get("AAD_LOGIN_METHOD"); method.IsSet() && readsVariables {
		if login.Value = method; !slices.ContainsFunc(aks.Logins(), method.Is) {
			return nil, method.At.Remarkf("%v", aks.ErrLogin)
		}
	}
	timeout, _ := old.Flag("timeout")
	if given := env.Get(aks.TimeoutVariable); given.IsSet() && readsVariables {
		timeout = tfconfig.Flag{Value: given}
	}
	rules.CarryTimeout(call, program, timeout)
	if login.Value.Is("devicecode") || login.Value.Is("interactive") {
		if dir := env.Get(aks.CacheVariable); dir.IsSet() {
			return nil, dir.At.Remarkf("%v", aks.ErrOwnCache)
		}
		call.Caveats = append(call.Caveats, program.Exec.At.Remarkf("this login takes a person, and kube-cred does not prompt under Terraform").
			WithFix("run `kube-cred login` with the same arguments first"))
	}
	for _, flag := range old.Flags {
		if aks.IsSecretFlag(flag.Name) {
			return nil, program.Exec.At.Remarkf("its --%s cannot be carried over", flag.Name).WithFix("move it to the variable that kubelogin reads, such as AZURE_CLIENT_SECRET")
		}
		if flag.Name != "login" && flag.Name != "timeout" && !aks.IsIgnoredFlag(flag.Name) {
			call.Flags = append(call.Flags, flag)
		}
	}
	return call, nil
}

// locate has the call look the cluster up where the module creates or reads it.
func locate(call *tfconfig.Call, cluster rules.Cluster) (bool, error) {
	host := cluster.Host
	if host.Type != clusterResource || !host.Path.Is("kube_config", "0", "host") && !host.Path.Is("kube_admin_config", "0", "host") {
		return false, nil
	}
	provider, err := host.Provider("azurerm")
	theirs, _ := provider.Get("subscription_id").Optional()
	if ours, given := call.Flag("subscription"); err != nil || given && !ours.Value.Same(theirs) { // one flag chooses both the account and the cluster
		return false, err
	}
	return true, nameCluster(call, host.Instance)
}
