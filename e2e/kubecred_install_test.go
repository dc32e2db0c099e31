//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestInitBringsAllThatOneApplyNeeds(t *testing.T) {
	t.Parallel()
	onFlavors(t, []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu}, func(t *testing.T, flavor testbed.Flavor) { //nolint:thelper // it is the test
		s := newKubecredStack(t, testbed.NewUser(t), flavor)
		s.copyExample()
		const target = `"file", "--path", terraform_data.cluster.input, "--kubernetes-version", "1.34", "--crds", "crds", "--crds", "chart"`
		s.User.Unsetenv("KUBE_CRED_CONFIG")
		s.User.WriteFile("providers.tf", "provider \"kubernetes\" {"+kubecredGateway("", target)+"}\n"+kubecredHelm(kubecredGateway("=", target)))
		s.User.WriteFile("main.tf", strings.Replace(s.User.ReadFile("main.tf"), "required_providers {", fmt.Sprintf("required_providers {\nkubecred = { source = %q }", testbed.RegistrySource), 1)+
			"\nephemeral \"kubecred_exec\" \"this\" {}\n")

		_, otherKey := testbed.SignWithNewKey(t, "")
		s.UseRegistry(testbed.StartRegistry(t, testbed.ProviderRelease(t), otherKey))
		gatewayWant(t, s.terraform("init"), 1, "authentication signature from unknown issuer")
		registry := testbed.StartRegistry(t, testbed.ProviderRelease(t), "")
		s.UseRegistry(registry)
		gatewayWant(t, s.terraform("init"), 0, "signed, key ID "+registry.KeyID)
		gatewayWant(t, s.terraform("plan", "-out", "saved.plan"), 0, "7 to add")

		// As on another machine: with another path, port and CA, and no process left.
		first := s.User.Dir
		s.withPrograms().MustRun("kube-cred", "gateway", "stop")
		s.withPrograms().MustRun("kube-cred", "daemon", "stop")
		s.Terraform = s.copyTo(t, "../another directory", "main.tf", "helm.tf", "providers.tf", "crds", "chart", "cluster", ".terraform.lock.hcl", "saved.plan").Terraform
		daemonMust(t, os.RemoveAll(first))
		daemonMust(t, os.RemoveAll(s.User.Getenv("KUBE_CRED_GATEWAY_DIR")))
		s.User.Setenv("HOME", t.TempDir())
		s.mustTerraform("init")
		gatewayWant(t, s.terraform("apply", "saved.plan"), 0, "7 added")
		s.mustTerraform("plan", "-detailed-exitcode")
		s.mustTerraform("state", "rm", "kubernetes_namespace_v1.shop")
		s.mustTerraform("import", "kubernetes_namespace_v1.shop", "shop")
		// Whatever outlived the cluster would fail to be destroyed.
		gatewayWant(t, s.terraform("destroy", "-auto-approve"), 0, "7 destroyed")
		if _, err := os.Stat(s.User.Path("~/.local/state/kube-cred")); err == nil {
			t.Error("something of ours was written to the home")
		}
		s.wantNoRunDirectory()
	})
}

// kubecredReading is a module that reads the cluster through the gateway.
func kubecredReading(source string, cluster *testbed.Cluster) string {
	return kubecredResource(source) + "provider \"kubernetes\" {" + kubecredGateway("", fmt.Sprintf(`"file", "--path", %q`, cluster.AdminKubeconfig)) + `}
data "kubernetes_server_version" "this" {}
output "version" { value = data.kubernetes_server_version.this.git_version }
`
}

func TestTheProviderWorksWhereverItIsUnpacked(t *testing.T) {
	t.Parallel()
	cluster := testbed.SharedCluster(t)
	registry := testbed.StartRegistry(t, testbed.ProviderRelease(t), "")
	module := kubecredReading(testbed.RegistrySource, cluster)
	user, cache := testbed.NewUser(t), filepath.Join(t.TempDir(), "plugin cache")
	temp := filepath.Join(user.Getenv("TMPDIR"), "a b")
	user.MustRun("mkdir", cache, temp)
	user.SetPairs("TF_PLUGIN_CACHE_DIR="+cache, "TMPDIR="+temp)

	t.Run("from a plugin cache, with TF_DATA_DIR and no home", func(t *testing.T) {
		s := newKubecredStack(t, user, testbed.TerraformCurrent)
		s.UseRegistry(registry)
		s.User.Setenv("TF_DATA_DIR", "../data dir")
		s.configure(module) // Terraform's own download wants a home
		s.User.Unsetenv("HOME")
		gatewayWant(t, s.terraform("plan"), 0, "v1.34.3")
	})

	// With no lock file, init unpacks over the cache while that run's daemon and gateway live on.
	t.Run("under Terragrunt, with a home that cannot be written", func(t *testing.T) {
		s := newKubecredStack(t, user, testbed.Terragrunt)
		s.UseRegistry(registry)
		s.User.Setenv("HOME", "/proc/self") // not even by root
		s.User.WriteFile("module/main.tf", module)
		s.User.WriteFile("terragrunt.hcl", `terraform { source = "./module" }`)
		gatewayWant(t, s.terraform("plan"), 0, "v1.34.3")
	})
}

// providersOfTwoReleases takes directories with the programs of each.
func providersOfTwoReleases(t *testing.T, older, olderRelease, newer, newerRelease string) {
	t.Helper()
	module, user := kubecredReading(kubecredSource, testbed.SharedCluster(t)), testbed.NewUser(t)
	old := newKubecredStack(t, user, testbed.TerraformCurrent)
	old.WithOwnPackage(older, olderRelease)
	old.configure(module, gatewayConfigMap(kubecredName()), gatewayPausing(), gatewayConfigMap(kubecredName(), "terraform_data.pause"))
	apply := old.applyUntilPaused()

	fresh := newKubecredStack(t, user, testbed.OpenTofu).copyTo(t, "../newer", "pause")
	fresh.WithOwnPackage(newer, newerRelease)
	fresh.configure(module)
	gatewayWant(t, fresh.terraform("plan"), 0, "v1.34.3")
	daemonMust(t, os.RemoveAll(fresh.User.Dir))
	gatewayWant(t, apply.finish(), 0, "3 added")
}

func TestOlderHelmAndKubectlTakeTheProvidersForm(t *testing.T) {
	t.Parallel()
	cluster, name := testbed.SharedCluster(t), kubecredName()
	settings := kubecredGateway("", fmt.Sprintf(`"file", "--path", %q`, cluster.AdminKubeconfig))
	s := newKubecredStack(t, testbed.NewUser(t), testbed.TerraformCurrent)
	s.WithMoreProviders().WithOwnProvider()
	s.configure(strings.Replace(kubecredResource(kubecredSource), "required_providers {", "required_providers {\nhelm = { version = \"2.17.0\" }", 1),
		"provider \"helm\" {\nkubernetes {"+settings+"}\n}", "provider \"kubectl\" {"+settings+"load_config_file = false\n}", kubecredRelease(name),
		fmt.Sprintf(`resource "kubectl_manifest" "settings" {
  yaml_body = yamlencode({ apiVersion = "v1", kind = "ConfigMap", metadata = { name = "%s-kubectl", namespace = "default" } })
}`, name))
	gatewayWant(t, s.terraform("apply", "-auto-approve"), 0, "2 added")
}
