//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
)

// whoseModule takes the rest of the provider's settings. Nobody has any rights,
// so the cluster's refusal of the read names whom it saw.
const whoseModule = `variable "host" {}
variable "ca_file" {}
data "kubernetes_all_namespaces" "all" {}

provider "kubernetes" {
  host                   = var.host
  cluster_ca_certificate = file(var.ca_file)
  %s
}
`

var refusedUser = regexp.MustCompile(`User\s+"(?:system:serviceaccount:default:)?([^"]+)"`)

func wantSeenAs(t *testing.T, tf *testbed.Terraform, when, want string) {
	t.Helper()
	plan := tf.Run("plan")
	if seen := refusedUser.FindStringSubmatch(plan.Stderr); seen == nil || seen[1] != want {
		t.Errorf("%s, the cluster did not see %s:\n%s", when, want, plan.Stderr)
	}
}

func TestMigrateKeepsTheIdentity(t *testing.T) {
	t.Parallel()
	w, ca := newAzureWorld(t), testbed.NewCA(t)
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{TokenWebhook: w.azure.Webhook(), ClientCA: ca.PEM})
	variables := []string{"TF_VAR_host=" + cluster.Server, "TF_VAR_ca_file=" + cluster.CAFile}

	t.Run("Vault", func(t *testing.T) {
		start := func(account string) (address, token string) {
			vault := testbed.StartVault(t, testbed.VaultOptions{})
			cluster.ServiceAccount(t, account)
			vault.PutKV(t, "prod", testbed.Fields{"token": cluster.Token(t, account)})
			return vault.Addr, vault.RootToken
		}
		first, firstToken := start("first")
		second, secondToken := start("second")
		tf := testbed.NewUser(t).With(variables...).Terraform(testbed.TerraformCurrent, "vault").WithMoreProviders()
		helper := tf.User.WriteFile("helper", fmt.Sprintf("#!/bin/sh\n[ \"$VAULT_ADDR\" = %s ] && echo %s || echo none\n", first, firstToken))
		address := fmt.Sprintf("address = %q\n", first)
		for i, row := range []struct {
			name, settings string
			env            []string
		}{
			{"OpenBao's variables", "", []string{"VAULT_ADDR=" + first, "VAULT_TOKEN=" + firstToken, "BAO_ADDR=" + second, "BAO_TOKEN=" + secondToken}},
			{"another VAULT_ADDR", address, []string{"VAULT_ADDR=" + second, "VAULT_TOKEN=" + firstToken}},
			{"an agent, which wins over the address", fmt.Sprintf("address = %q\n", second), []string{"VAULT_AGENT_ADDR=" + first, "VAULT_TOKEN=" + firstToken}},
			{"a helper that is told the address", address + "add_address_to_env = true\n", []string{
				"VAULT_ADDR=" + second, "VAULT_CONFIG_PATH=" + tf.User.WriteFile("vault.hcl", fmt.Sprintf("token_helper = %q\n", helper)),
			}},
		} {
			tf.User.WriteFile("main.tf", fmt.Sprintf(whoseModule, "token = data.vault_generic_secret.it.data.token")+
				"provider \"vault\" {\nskip_child_token = true\n"+row.settings+"}\n"+`data "vault_generic_secret" "it" { path = "secret/prod" }`+"\n")
			if i == 0 {
				tf.MustRun("init")
			}
			shell := *tf
			shell.User = tf.User.With(row.env...)
			wantSeenAs(t, &shell, "before, with "+row.name, "first")
			gatewayWant(t, tf.User.Run("kube-cred", "migrate"), 0, "removed data.vault_generic_secret.it")
			wantSeenAs(t, &shell, "after, with "+row.name, "first")
		}
	})

	t.Run("Terragrunt's generate block", func(t *testing.T) {
		unit := w.In(t).With(variables...).Terraform(testbed.Terragrunt, "unit")
		unit.User.WriteFile("main.tf", "")
		unit.User.WriteFile("terragrunt.hcl", fmt.Sprintf("locals {\nserver = %q\n}\ngenerate \"kube\" {\npath = \"kube.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOF\n%sEOF\n}\n",
			fakeazure.ServerID, fmt.Sprintf(whoseModule, fmt.Sprintf(`exec {
    api_version = "client.authentication.k8s.io/$${"v1beta1"}"
    command     = %q
    args        = ["get-token", "--login", "azurecli", "--server-id=${local.server}"]
  }`, testbed.Tool(t, "azure", "kubelogin")))))
		wantSeenAs(t, unit, "before", "cli@example.com")
		gatewayWant(t, unit.User.Run("kube-cred", "migrate", "--recursive"), 0, `"aks", "--login", "azurecli", "--server-id", "${local.server}"`)
		unit.User.Setenv("KUBE_TOKEN", cluster.AdminToken)
		wantSeenAs(t, unit, "after", "cli@example.com")
	})

	// A variable stands for the cluster's resource whenever Terraform runs.
	t.Run("AKS with a certificate beside kubelogin", func(t *testing.T) {
		const config = "azurerm_kubernetes_cluster.it.kube_config[0]"
		tf := w.In(t).With(variables...).Terraform(testbed.TerraformCurrent, "aks")
		tf.User.WriteFile("old/azure.tf", "provider \"azurerm\" {\nfeatures {}\n}\n"+`resource "azurerm_kubernetes_cluster" "it" {}`+"\n")
		tf.User.WriteFile("old/main.tf", fmt.Sprintf(whoseModule, fmt.Sprintf(`client_certificate = %[1]s.client_certificate
  client_key = %[1]s.client_key
  exec {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = %q
    args        = ["get-token", "--login", "azurecli", "--server-id", %q]
  }`, config, testbed.Tool(t, "azure", "kubelogin"), fakeazure.ServerID)))
		local := ca.Issue(t, "clusterUser")
		for _, when := range []string{"before", "after"} {
			if when == "after" {
				gatewayWant(t, tf.User.Run("kube-cred", "migrate", "old"), 0, "changed 1 provider block", `"--login", "azurecli"`, "keeps its client_certificate")
			}
			tf.User.WriteFile("main.tf", strings.ReplaceAll(tf.User.ReadFile("old/main.tf"), config, "var.config")+`variable "config" { type = map(string) }`+"\n")
			if when == "before" {
				tf.MustRun("init")
			}
			for want, credential := range map[string]testbed.Credential{"cli@example.com": {}, "clusterUser": local} {
				tf.User.Setenv("TF_VAR_config", fmt.Sprintf("{client_certificate = %q, client_key = %q}", credential.Certificate, credential.Key))
				wantSeenAs(t, tf, when, want)
			}
		}
	})
}

func TestMigrateToTheProviderNeedsNothingInstalled(t *testing.T) {
	t.Parallel()
	cluster := testbed.SharedCluster(t)
	cluster.ServiceAccount(t, "provided")
	user := testbed.NewUser(t).With("TF_VAR_host="+cluster.Server, "TF_VAR_ca_file="+cluster.CAFile)
	login := user.WriteFile("login.yaml", testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: cluster.Token(t, "provided")}))
	module := fmt.Sprintf(whoseModule, fmt.Sprintf("exec {\napi_version = \"client.authentication.k8s.io/v1\"\ncommand = \"kube-cred\"\nargs = [\"file\", \"--path\", %q]\n}", login))
	plain, behindGateway, unit := user.Terraform(testbed.OpenTofu, "repo/plain"), user.Terraform(testbed.TerraformCurrent, "gateway"), user.Terraform(testbed.Terragrunt, "repo/unit")
	plain.User.WriteFile("main.tf", module)
	behindGateway.User.WriteFile("main.tf", module)
	unit.User.WriteFile("main.tf", "terraform {\nrequired_providers {\nkubernetes = { source = \"hashicorp/kubernetes\" }\n}\n}\n")
	unit.User.WriteFile("terragrunt.hcl", "generate \"kube\" {\npath = \"kube.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOF\n"+module+"EOF\n}\n")
	gatewayWant(t, user.Run("kube-cred", "migrate", "repo", "--recursive", "--provider"), 0, "2 migrated", "a mirror that has kube-cred/kubecred")
	gatewayWant(t, user.Run("kube-cred", "migrate", "gateway", "--gateway", "--provider"), 0, "changed 1 provider block")
	for _, tf := range []*testbed.Terraform{plain, behindGateway, unit} {
		tf.WithOwnProvider().User.Setenv("PATH", testbed.SystemPath(t))
		tf.MustRun("init")
		wantSeenAs(t, tf, "in "+tf.User.Dir, "provided")
	}
}
