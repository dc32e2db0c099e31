//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// closedConnection is a block's settings as the first releases wrote them. It
// takes the host, and what stands between exec and its brace.
const closedConnection = `
  host                   = %s
  cluster_ca_certificate = file(var.ca_file)
  exec %s {
    api_version = "client.authentication.k8s.io/v1beta1"
    command     = "kube-cred"
    args        = ["file", "--path", "login.yaml"]
  }
`

const closedKubernetes = `
data "kubernetes_all_namespaces" "all" {}

resource "kubernetes_manifest" "it" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { namespace = "default", name = "closed" } }
}
`

// Only the blocks' own identity has any rights, so a plan that passes was made as that one.
func TestMigratedBlocksFailClosed(t *testing.T) {
	t.Parallel()
	ca := testbed.NewCA(t)
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{ClientCA: ca.PEM})
	cluster.ServiceAccount(t, "other")
	otherToken, otherCertificate := cluster.Token(t, "other"), ca.Issue(t, "other")
	user := testbed.NewUser(t).With("TF_VAR_host="+cluster.Server, "TF_VAR_ca_file="+cluster.CAFile)
	otherConfig := user.WriteFile("other.yaml", testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: otherToken}))
	var (
		path        = []string{"KUBE_CONFIG_PATH=" + otherConfig}
		paths       = []string{"KUBE_CONFIG_PATHS=" + otherConfig}
		context     = []string{"KUBE_CTX=test"}
		token       = []string{"KUBE_TOKEN=" + otherToken}
		certificate = []string{"KUBE_CLIENT_CERT_DATA=" + otherCertificate.Certificate, "KUBE_CLIENT_KEY_DATA=" + otherCertificate.Key}
		password    = []string{"KUBE_USER=other", "KUBE_USERNAME=other", "KUBE_PASSWORD=other"}
	)
	prepare := func(t *testing.T, flavor testbed.Flavor, name, module string) *testbed.Terraform {
		t.Helper()
		tf := user.In(t).Terraform(flavor, name).WithMoreProviders()
		tf.User.WriteFile("login.yaml", testbed.ReadFile(t, cluster.AdminKubeconfig))
		tf.User.WriteFile("main.tf", "variable \"host\" {}\nvariable \"ca_file\" {}\n"+module)
		tf.MustRun("init")
		return tf
	}
	plan := func(tf *testbed.Terraform, variables ...[]string) testbed.Result {
		u := tf.User
		for _, pairs := range variables {
			u = u.With(pairs...)
		}
		return u.Run(tf.Path, "plan", "-detailed-exitcode")
	}
	migrate := func(t *testing.T, tf *testbed.Terraform, says string) {
		t.Helper()
		gatewayWant(t, tf.User.Run("kube-cred", "migrate"), 0, "every runner and laptop needs", says)
	}
	block := func(provider string) string {
		return `provider "` + provider + `" {` + fmt.Sprintf(closedConnection, "var.host", "") + "}\n"
	}
	release := func(name string) string {
		return fmt.Sprintf("resource \"helm_release\" \"it\" {\nname = %q\nchart = %q\nnamespace = %[1]q\ncreate_namespace = true\n}\n", name, testbed.Root()+"/examples/providers/chart")
	}

	t.Run("kubernetes 3 and kubectl", func(t *testing.T) {
		tf := prepare(t, testbed.TerraformCurrent, "current", block("kubernetes")+block("kubectl")+closedKubernetes+
			`resource "kubectl_manifest" "it" { yaml_body = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: by-kubectl}}" }`+"\n")
		gatewayWant(t, plan(tf, path), 1, "serviceaccount:default:other")
		migrate(t, tf, "changed 2 provider blocks")
		tf.MustRun("apply", "-auto-approve")
		gatewayWant(t, plan(tf, path, context, token, certificate), 0)
		gatewayWant(t, plan(tf, paths, password), 0)
	})
	t.Run("kubernetes 2", func(t *testing.T) {
		tf := prepare(t, testbed.TerraformLegacy, "legacy", block("kubernetes")+`data "kubernetes_all_namespaces" "all" {}`+"\n")
		migrate(t, tf, "in version 2 they win")
		gatewayWant(t, plan(tf, path, context, token, certificate), 0)
		gatewayWant(t, plan(tf, paths, password), 0)
		tf.User.WriteFile("manifest.tf", strings.Replace(closedKubernetes, `"all"`, `"again"`, 1))
		gatewayWant(t, plan(tf, path), 1, "kubernetes_manifest.it", "serviceaccount:default:other") // as the report warns
	})
	t.Run("helm 2", func(t *testing.T) {
		tf := prepare(t, testbed.TerraformCurrent, "helm2", "terraform {\nrequired_providers {\nhelm = { version = \"~> 2.0\" }\n}\n}\n"+
			"provider \"helm\" {\nkubernetes {"+fmt.Sprintf(closedConnection, "var.host", "")+"}\n}\n"+release("two"))
		migrate(t, tf, "no KUBE_TOKEN")
		tf.MustRun("apply", "-auto-approve")
		gatewayWant(t, plan(tf, path, paths), 0)
		gatewayWant(t, plan(tf, token), 1, "serviceaccount:default:other") // as the report warns
		gatewayWant(t, plan(tf, []string{"PATH=" + testbed.SystemPath(t)}), 1, "kube-cred not found")
	})
	t.Run("helm 3 alone, with a cluster that the module creates", func(t *testing.T) {
		tf := prepare(t, testbed.TerraformCurrent, "helm3", `resource "terraform_data" "cluster" { input = { endpoint = var.host } }`+"\n"+
			"provider \"helm\" {\nkubernetes = {"+fmt.Sprintf(closedConnection, "terraform_data.cluster.output.endpoint", "=")+"}\n}\n"+release("three"))
		migrate(t, tf, "wrote kube-cred-guard/Chart.yaml")
		tf.MustRun("apply", "-auto-approve")
		gatewayWant(t, plan(tf, path, context, token, certificate), 0)
		gatewayWant(t, plan(tf, password), 0)
		gatewayWant(t, plan(tf, paths), 1, `context "unset`)
		gatewayWant(t, plan(tf, []string{"PATH=" + testbed.SystemPath(t)}), 1, "kube-cred not found")
		tf.User.MustRun("rm", "login.yaml")
		gatewayWant(t, tf.Run("apply", "-auto-approve"), 1, "exit code 7")
		gatewayWant(t, tf.Run("state", "list"), 0, "helm_release.it")
	})
}

// With no guard, a variable that failed helm before its exec block would go unseen.
func TestNoVariableMakesHelmForgetAReleaseBehindTheProvider(t *testing.T) {
	t.Parallel()
	cluster := testbed.SharedCluster(t)
	tf := testbed.NewUser(t).Terraform(testbed.TerraformCurrent, "module").WithOwnProvider()
	tf.User.WriteFile("main.tf", tf.User.MustRun("kube-cred", "terraform", "file", "--path", cluster.AdminKubeconfig, "--provider", "--gateway")+
		fmt.Sprintf("resource \"helm_release\" \"it\" {\nname = %q\nnamespace = %[1]q\ncreate_namespace = true\nchart = %q\n}\n", "unguarded", testbed.Root()+"/examples/providers/chart"))
	tf.MustRun("init")
	tf.MustRun("apply", "-auto-approve")
	for name := range strings.FieldsSeq(`CLIENT_CERT_DATA CLIENT_KEY_DATA CLUSTER_CA_CERT_DATA CONFIG_PATH CONFIG_PATHS CTX CTX_AUTH_INFO CTX_CLUSTER
		HOST PASSWORD PROXY_URL TLS_SERVER_NAME TOKEN USER`) {
		if plan := tf.User.With("KUBE_"+name+"=127.0.0.1:0").Run(tf.Path, "plan", "-detailed-exitcode"); plan.Code == 2 {
			t.Errorf("with KUBE_%s, the release is planned anew", name)
		}
	}
}
