//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
)

const (
	otherSubscription = "44444444-4444-4444-4444-444444444444"
	otherTenant       = "55555555-5555-5555-5555-555555555555"
)

// outcome says who was given a token, and by which proof.
func (w azureWorld) outcome(result testbed.Result, owner func(stdout string) string) string {
	grants := w.azure.TakeGrants()
	if result.Code != 0 || len(grants) == 0 {
		return "an error"
	}
	return owner(result.Stdout) + " by " + grants[len(grants)-1].Proof
}

func TestAKSIsWhoTheRealAzurermProviderIs(t *testing.T) {
	t.Parallel()
	w := plainAzureWorld(t)
	tf := w.Terraform(testbed.TerraformCurrent, "module").WithAzureProvider()
	// The endpoint keeps the provider away from a machine's metadata service.
	tf.User.WriteFile("main.tf", fmt.Sprintf(`provider "azurerm" {
  features {}
  resource_provider_registrations = "none"
  msi_endpoint                    = "%s/instance"
}
data "azurerm_client_config" "me" {}
output "me" { value = data.azurerm_client_config.me.object_id }
`, w.azure.URL))
	tf.User.Setenv("ARM_PROVIDER_ENHANCED_VALIDATION", "false")
	tf.MustRun("init")

	people := fakeazure.ProfileOf(fakeazure.Account{User: "default"}, fakeazure.Account{User: "second", Subscription: otherSubscription, Name: "Other"})
	tenant, second := "ARM_TENANT_ID="+fakeazure.Tenant, "ARM_SUBSCRIPTION_ID="+otherSubscription
	app := func(more ...string) []string { return append(more, tenant, second, "ARM_CLIENT_ID="+azureApp) }
	secret, pfx := "ARM_CLIENT_SECRET="+azureSecret, base64.StdEncoding.EncodeToString([]byte(w.ReadFile("app.pfx")))
	for _, row := range []struct {
		name, want, profile string
		env                 []string
	}{
		{"a tenant and a second person's subscription", "second by cli", people, []string{tenant, second}},
		{"another tenant and a subscription", "second by cli", people, []string{"ARM_TENANT_ID=" + otherTenant, second}},
		{"another tenant alone", "default in " + otherTenant + " by cli", people, []string{"ARM_TENANT_ID=" + otherTenant}},
		{"a subscription that az lacks", "an error", fakeazure.Profile("default"), []string{tenant, second}},
		{"az login --identity", fakeazure.ManagedIdentity + " by cli", fakeazure.Profile(fakeazure.ManagedIdentity), []string{tenant}},
		{"a secret with no tenant, and kubelogin's variables", "default by cli", people, []string{"ARM_CLIENT_ID=" + azureApp, secret, "AZURE_TENANT_ID=" + fakeazure.Tenant}},
		{"a switch that is no boolean", "an error", people, []string{"ARM_USE_MSI=yes"}},
		{"a managed identity over az", azureApp + " by managed", people, app("ARM_USE_MSI=true", "ARM_OIDC_TOKEN_FILE_PATH="+w.Path("jwt"))},
		{"GitHub over a managed identity", azureApp + " by federated", people, app(append(w.github.Env(), "ARM_USE_MSI=true", "ARM_USE_OIDC=1")...)},
		{"a secret over a JWT", azureApp + " by secret", people, app(secret, "ARM_USE_OIDC=true", "ARM_OIDC_TOKEN_FILE_PATH="+w.Path("jwt"))},
		{"a certificate over its path and a secret", azureApp + " by certificate", people, app(secret, "ARM_CLIENT_CERTIFICATE="+pfx, "ARM_CLIENT_CERTIFICATE_PATH=absent.pfx", "ARM_CLIENT_CERTIFICATE_PASSWORD=open")},
		{"two client ids", "an error", people, app(secret, "ARM_CLIENT_ID_FILE_PATH="+w.WriteFile("id", otherTenant))},
		{"a pod with another client id", "an error", people, app("ARM_USE_AKS_WORKLOAD_IDENTITY=true", "AZURE_CLIENT_ID="+otherTenant, "AZURE_FEDERATED_TOKEN_FILE="+w.Path("jwt"))},
	} {
		t.Run(row.name, func(t *testing.T) {
			u := tf.User.In(t).With(row.env...)
			u.WriteFile("~/.azure/azureProfile.json", row.profile)
			plan := u.Run(tf.Path, "plan", "-lock=false")
			theirs := w.outcome(plan, func(stdout string) string { return regexp.MustCompile(`me = "(.*)"`).FindStringSubmatch(stdout)[1] })
			call := u.With("KUBE_CRED_NO_DAEMON=1").Run("kube-cred", "aks")
			ours := w.outcome(call, func(stdout string) string { return w.azure.Owner(testbed.ParseCredential(t, stdout).Token) })
			if ours != row.want || theirs != row.want {
				t.Errorf("we are %s and azurerm is %s, want %s\n%s%s", ours, theirs, row.want, call.Stderr, plan.Stderr)
			}
		})
	}
}

func TestAKSTakesWhatTheAzureCLIDoes(t *testing.T) {
	t.Parallel()
	w := plainAzureWorld(t)
	wantOwner := func(u *testbed.User, want string, args ...string) {
		t.Helper()
		result := u.Run("kube-cred", append([]string{"aks"}, args...)...)
		if result.Code != 0 || w.azure.Owner(testbed.ParseCredential(t, result.Stdout).Token) != want {
			t.Errorf("%q: exit %d, or not %s's token for the cluster\n%s", args, result.Code, want, result.Stderr)
		}
	}
	for _, suffix := range []string{"/", "/.default", "/.default/"} {
		wantOwner(w.User, "cli@example.com", "--server-id", fakeazure.ServerID+suffix)
	}

	w.WriteFile("~/.azure/azureProfile.json", fakeazure.ProfileOf(fakeazure.Account{User: "a"}, fakeazure.Account{User: "b", Subscription: otherSubscription}))
	w.MustFail(2, []string{"aks", "--login", "azurecli", "--subscription", "main"}, "several subscriptions")

	w.WriteFile("~/.azure/azureProfile.json", fakeazure.ProfileOf(fakeazure.Account{User: "far", Cloud: "Private"}))
	far := w.With("AZURE_CLOUD_NAME=Private")
	wantOwner(far.With("ARM_METADATA_HOSTNAME=management.example.com"), "far")
	far.With("ARM_USE_CLI=false").MustFail(4, []string{"aks"}, "ARM_USE_CLI is off")
	wantOwner(far, "far", "--login", "azurecli", "--environment", "AzureStackCloud")
	far.MustFail(2, aksCluster("demo"), "no cluster can be looked up")
	w.WriteFile("~/.azure/clouds.config", "[Private]\nendpoint_resource_manager = https://management.example.com/\nendpoint_active_directory_resource_id = https://management.core.windows.net/\n")
	far.MustFail(7, aksCluster("demo"), "no AKS cluster")
}

func TestAClustersCertificateTakesNoTokenForTheCluster(t *testing.T) {
	t.Parallel()
	w, ca := newAzureWorld(t), testbed.NewCA(t)
	kubeconfig := func(credential testbed.Credential) string {
		return testbed.Kubeconfig("https://demo.example.com", ca.PEM, credential)
	}
	entra := fakeazure.Cluster{Kubeconfig: kubeconfig(testbed.Credential{}), AdminKubeconfig: kubeconfig(ca.Issue(t, "masterclient"))}
	w.azure.SetCluster("a", entra)
	w.azure.SetCluster("b", entra)
	w.azure.SetCluster("local", fakeazure.Cluster{LocalAccounts: true, Kubeconfig: kubeconfig(ca.Issue(t, "clusterUser"))})
	clusterTokens := func() int {
		return len(slices.DeleteFunc(w.azure.TakeGrants(), func(g fakeazure.Grant) bool { return g.Audience != fakeazure.ServerID }))
	}
	late := w.With("KUBE_CRED_NO_DAEMON=1", "FAKE_AZ_ONLY=https://management.core.windows.net/")
	for _, target := range [][]string{aksCluster("a", "--admin"), aksCluster("local")} {
		if w.With("KUBE_CRED_NO_DAEMON=1").Credential(target...); clusterTokens() != 0 {
			t.Errorf("%q asked az for a token that it does not use", target)
		}
		late.Credential(target...)
	}
	late.MustFail(4, aksCluster("a"), "AADSTS700024")

	w.Credential(aksCluster("a")...)
	if w.Credential(aksCluster("b")...); clusterTokens() != 1 {
		t.Error("two clusters did not share one token")
	}
	w.MustRun("kube-cred", "forget", "--all", "--logins")
	w.Credential(aksCluster("a", "--admin")...)
	for _, target := range [][]string{aksCluster("a"), aksCluster("a", "--server-id", fakeazure.ServerID)} {
		if owner := w.azure.Owner(w.Credential(target...).Token); owner != "cli@example.com" {
			t.Errorf("after --admin, the token of %q is %q's", target, owner)
		}
	}
}

// The shell has a limit that az would miss, as a slower az would the default one.
func TestKubeloginsTimeoutHoldsAfterAdopt(t *testing.T) {
	t.Parallel()
	w := newAzureWorld(t)
	w.WriteFile("~/bin/az", strings.Replace(w.azure.CLI(), "\n", "\nsleep 1\n", 1))
	w.WriteFile("~/.kube/config", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
  clusters: [{name: c, cluster: {server: "https://management.azure.com"}}],
  users: [{name: c, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kubelogin,
    args: [get-token, -l, azurecli, --server-id, %s, --timeout, 120s]}}}]}`, fakeazure.ServerID))
	if said := w.MustRun("kube-cred", "adopt"); !strings.Contains(said, "KUBE_CRED_TIMEOUT=2m0s") {
		t.Errorf("adopt does not show the limit:\n%s", said)
	}
	// The stand-in turns the request down, which it gets only once kubectl has a token.
	result := w.With("KUBE_CRED_TIMEOUT=300ms").Run(testbed.Tool(t, "main", "kubectl"), "get", "--raw", "/absent")
	if !strings.Contains(result.Stderr, "NotFound") {
		t.Errorf("kubectl got no token:\n%s", result.Stderr)
	}
}
