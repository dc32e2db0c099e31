//go:build unix && soak

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const (
	mergeDayVault  = "provider \"vault\" {\nskip_child_token = true\n}\n"
	mergeDaySecret = `data "vault_generic_secret" "it" { path = "secret/prod" }` + "\n"
	mergeDayExec   = `{
api_version = "client.authentication.k8s.io/v1beta1"
command = "aws"
args = ["eks", "get-token", "--cluster-name", "demo", "--region", "eu-west-1"]
}`
)

// mergeDayCredentials are how modules get a credential: the blocks, and the provider's token, if not the AWS CLI.
var mergeDayCredentials = map[string][2]string{
	"vault": {mergeDayVault + mergeDaySecret, "data.vault_generic_secret.it.data.token"},
	"local": {mergeDayVault + mergeDaySecret + "locals {\nkube = { token = data.vault_generic_secret.it.data[\"token\"] }\n}\n", "local.kube.token"},
	"child": {mergeDayVault + "module \"login\" {\nsource = \"../modules/login\"\npath = \"secret/prod\"\n}\n", "module.login.token"},
	"eks":   {`provider "aws" { region = "eu-west-1" }` + "\n" + `data "aws_eks_cluster_auth" "it" { name = "demo" }` + "\n", "data.aws_eks_cluster_auth.it.token"},
	"cli":   {},
}

// mergeDayProvider returns a provider block, and a resource of that provider.
func mergeDayProvider(cluster *testbed.Cluster, client, token, name string) (provider, resource string) {
	settings := fmt.Sprintf("host = %q\ncluster_ca_certificate = file(%q)\n", cluster.Server, cluster.CAFile)
	switch {
	case token != "":
		settings += "token = " + token + "\n"
	case client == "helm3":
		settings += "exec = " + mergeDayExec + "\n"
	default:
		settings += "exec " + mergeDayExec + "\n"
	}
	release := fmt.Sprintf("resource \"helm_release\" \"it\" {\nname = %q\nnamespace = %[1]q\ncreate_namespace = true\nchart = %q\n}\n", name, testbed.Root()+"/examples/providers/chart")
	switch client {
	case "helm2":
		return "provider \"helm\" {\nkubernetes {\n" + settings + "}\n}\n", release + "terraform {\nrequired_providers {\nhelm = { version = \"~> 2.0\" }\n}\n}\n"
	case "helm3":
		return "provider \"helm\" {\nkubernetes = {\n" + settings + "}\n}\n", release
	case "kubectl":
		return "provider \"kubectl\" {\nload_config_file = false\napply_retry_count = 1\n" + settings + "}\n",
			fmt.Sprintf(`resource "kubectl_manifest" "it" { yaml_body = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %s}}" }`+"\n", name)
	}
	return "provider \"kubernetes\" {\n" + settings + "}\n", gatewayConfigMap(name)
}

// Only the modules' own identities have any rights, so an empty plan was made as one of those.
func TestSoakOneCommandMigratesARepository(t *testing.T) {
	w := plainAWSWorld(t)
	w.export("ci")
	vault, ca := testbed.StartVault(t, testbed.VaultOptions{}), testbed.NewCA(t)
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{TokenWebhook: w.aws.Webhook("demo"), ClientCA: ca.PEM})
	cluster.MakeAdmin(t, "arn:aws:iam::"+fakeaws.Account+":user/ci")
	cluster.MakeAdmin(t, cluster.ServiceAccount(t, "deployer"))
	cluster.ServiceAccount(t, "other")
	vault.PutKV(t, "prod", testbed.Fields{"token": cluster.Token(t, "deployer")})
	w.SetPairs("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.RootToken)
	w.Setenv("PATH", w.Getenv("PATH")+":"+strings.TrimSuffix(testbed.Tool(t, "aws", "aws"), "/aws"))

	modules := map[string]*testbed.Terraform{}
	add := func(flavor testbed.Flavor, name, text string) {
		modules[name] = w.Terraform(flavor, "repo/"+name).WithMoreProviders()
		modules[name].User.WriteFile("main.tf", text)
	}
	const login = `variable "path" {}` + "\n"
	w.WriteFile("repo/modules/login/main.tf", login+`data "vault_generic_secret" "it" { path = var.path }`+"\noutput \"token\" {\nvalue = data.vault_generic_secret.it.data.token\nsensitive = true\n}\n")
	for kind, credential := range mergeDayCredentials {
		for client, flavor := range map[string]testbed.Flavor{"kubernetes": testbed.TerraformCurrent, "helm2": testbed.TerraformCurrent, "helm3": testbed.OpenTofu, "kubectl": testbed.TerraformCurrent} {
			provider, resource := mergeDayProvider(cluster, client, credential[1], kind+"-"+client)
			add(flavor, kind+"-"+client, credential[0]+provider+resource)
		}
	}
	for _, kind := range []string{"eks", "cli"} {
		name, credential := "terragrunt-"+kind+"-helm3", mergeDayCredentials[kind]
		kubernetes, _ := mergeDayProvider(cluster, "kubernetes", credential[1], name)
		helm, release := mergeDayProvider(cluster, "helm3", credential[1], name)
		add(testbed.Terragrunt, name, release)
		modules[name].User.WriteFile("terragrunt.hcl", fmt.Sprintf("locals {\ncluster = \"demo\"\n}\ngenerate \"kube\" {\npath = \"kube.tf\"\nif_exists = \"overwrite\"\ncontents = <<EOF\n%sEOF\n}\n",
			strings.ReplaceAll(credential[0]+kubernetes+helm, `"demo"`, `"${local.cluster}"`)))
	}
	for _, tf := range modules {
		tf.MustRun("init")
		tf.MustRun("apply", "-auto-approve")
	}

	gatewayWant(t, w.Run("kube-cred", "migrate", "repo", "--recursive"), 0, "22 migrated", "remove it and its output", "remove it if nothing does")
	gatewayWant(t, w.Run("kube-cred", "migrate", "repo", "--recursive", "--check"), 0, "22 already done")
	// As the report's notes advise.
	w.WriteFile("repo/modules/login/main.tf", login)
	unit := modules["terragrunt-eks-helm3"].User
	unit.WriteFile("terragrunt.hcl", strings.Replace(unit.ReadFile("terragrunt.hcl"), `data "aws_eks_cluster_auth" "it" { name = "${local.cluster}" }`, "", 1))

	sidecar := startSidecar(t, daemonWorld{User: w.With()}, `  vault: {source: vault-kv, path: secret/prod, answers: ["vault-kv --path secret/prod --vault-env terraform"]}
  eks: {source: eks, cluster-name: demo, region: eu-west-1, answers: ["eks --cluster-name demo --region eu-west-1"]}
`)
	token, certificate := cluster.Token(t, "other"), ca.Issue(t, "other")
	kubeconfig := w.WriteFile("other.yaml", testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: token}))
	deadLogin := []string{"VAULT_TOKEN=dead", "AWS_SECRET_ACCESS_KEY=dead"}
	for name, tf := range modules {
		t.Run(name, func(t *testing.T) {
			plan := func(variables ...string) testbed.Result {
				return tf.User.In(t).With(variables...).Run(tf.Path, "plan", "-detailed-exitcode")
			}
			gatewayWant(t, plan(), 0, "No changes")
			tf.User.In(t).MustRun(tf.Path, "apply", "-auto-approve") // which drops the data source from the state
			gatewayWant(t, plan(append(deadLogin, "KUBE_CRED_SOCKET="+sidecar.socket)...), 0, "No changes")
			shutOut := []string{"KUBE_CONFIG_PATH=" + kubeconfig}
			if !strings.HasSuffix(name, "helm2") {
				shutOut = append(shutOut, "KUBE_TOKEN="+token, "KUBE_CLIENT_CERT_DATA="+certificate.Certificate, "KUBE_CLIENT_KEY_DATA="+certificate.Key)
			}
			gatewayWant(t, plan(shutOut...), 0, "No changes")
			if !strings.HasSuffix(name, "helm3") {
				gatewayWant(t, plan("KUBE_CONFIG_PATHS="+kubeconfig), 0, "No changes")
			}
			gatewayWant(t, plan(deadLogin...), 1)
			gatewayWant(t, plan("PATH="+testbed.SystemPath(t)), 1, "kube-cred not found")
		})
	}
}
