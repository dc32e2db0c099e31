//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// oldModule prepares one of testdata/migrate, whose namespace is the run's own.
func oldModule(t *testing.T, u *testbed.User, cluster *testbed.Cluster, flavor testbed.Flavor, module string) *testbed.Terraform {
	t.Helper()
	run := module + "-" + strings.ReplaceAll(string(flavor), ".", "-")
	tf := u.In(t).Terraform(flavor, run).WithMoreProviders()
	tf.User.SetPairs("TF_VAR_run="+run, "TF_VAR_host="+cluster.Server, "TF_VAR_ca_file="+cluster.CAFile, "TF_VAR_chart="+testbed.Root()+"/examples/providers/chart")
	if err := os.CopyFS(tf.User.Dir, os.DirFS("testdata/migrate/"+module)); err != nil {
		t.Fatal(err)
	}
	return tf
}

// wantSameButForTheToken applies the old module and migrates it. Only the old
// identity may use the cluster, so an empty plan shows that it is the new one.
func wantSameButForTheToken(t *testing.T, tf *testbed.Terraform, tokenPrefix string) {
	t.Helper()
	tf.MustRun("init")
	tf.MustRun("apply", "-auto-approve")
	if !strings.Contains(tf.User.ReadFile("terraform.tfstate"), `"`+tokenPrefix) {
		t.Fatal("the old state holds no token")
	}
	if report := tf.User.MustRun("kube-cred", "migrate"); strings.Contains(report, " alone") || strings.Contains(report, "still used") {
		t.Fatal(report)
	}
	tf.MustRun("fmt", "-check")
	tf.MustRun("plan", "-detailed-exitcode", "-out", "empty.plan")
	tf.MustRun("apply", "empty.plan")
	if strings.Contains(tf.User.ReadFile("terraform.tfstate"), `"`+tokenPrefix) {
		t.Error("the new state holds a token")
	}
	if report := tf.User.MustRun("kube-cred", "migrate"); report != "nothing to change\n" {
		t.Errorf("a second run:\n%s", report)
	}
}

func TestMigrateFromTheAWSProvider(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("bystander")
	w.credentials("[ci]\n" + w.keys("ci"))
	role := w.aws.AddRole("deployer", fakeaws.Role{ExternalID: "platform", Trusts: []string{"arn:aws:iam::" + fakeaws.Account + ":user/ci"}})
	w.Setenv("TF_VAR_role_arn", role)
	cluster := testbed.SharedCluster(t, w.aws.Webhook("demo"))
	cluster.MakeAdmin(t, role)
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	for _, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu} {
		t.Run(string(flavor), func(t *testing.T) {
			wantSameButForTheToken(t, oldModule(t, w.User, cluster, flavor, "eks"), "k8s-aws-v1.")
		})
	}
}

func TestMigrateFromTheGoogleProvider(t *testing.T) {
	t.Parallel()
	const base = "ci@acme.iam.gserviceaccount.com"
	w := newGKEWorld(t)
	w.gcloudLogin("bystander@example.com")
	w.SetPairs("GOOGLE_OAUTH_ACCESS_TOKEN="+w.google.AccessToken("bystander@example.com"), "HTTPS_PROXY="+w.google.URL, "NO_PROXY=127.0.0.1", "SSL_CERT_FILE="+w.google.CAFile)
	w.google.AllowImpersonation(base, gkeDeployer)
	cluster := testbed.SharedCluster(t, w.google.Webhook())
	cluster.MakeAdmin(t, gkeDeployer)
	tf := oldModule(t, w.User, cluster, testbed.TerraformCurrent, "gke")
	tf.User.WriteFile("key.json", w.google.KeyFile(t, base))
	wantSameButForTheToken(t, tf, "ya29.")
}

const migrateBackend = `terraform {
  backend "kubernetes" {
    secret_suffix = "old"
    config_path   = %q
%s  }
}

resource "terraform_data" "kept" {}
`

func TestMigrateFromTheVaultProvider(t *testing.T) {
	t.Parallel()
	vault := testbed.StartVault(t, testbed.VaultOptions{})
	cluster := testbed.SharedCluster(t)
	vault.ConnectCluster(t, cluster)
	cluster.MakeAdmin(t, vault.KubernetesRole(t, cluster, "deployer"))
	cluster.MakeAdmin(t, cluster.ServiceAccount(t, "stored"))
	token := cluster.Token(t, "stored")
	vault.PutKV(t, "clusters/prod", testbed.Fields{"sa_token": token})
	vault.EnableAuth(t, "machines", "approle")
	vault.Write(t, "auth/machines/role/ci", testbed.Fields{"role_id": "runner", "token_policies": vault.Policy(t, "update", "kubernetes/creds/deployer")})
	secretID := vault.Write(t, "auth/machines/role/ci/secret-id", testbed.Fields{}).Data["secret_id"].(string)
	user := testbed.NewUser(t).With("TF_VAR_vault_address="+vault.Addr, "TF_VAR_role_id=runner",
		"VAULT_TOKEN="+vault.Token(t, vault.Policy(t, "read", "secret/data/clusters/prod", "secret/metadata/clusters/prod")))
	for _, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu} {
		t.Run(string(flavor), func(t *testing.T) {
			tf := oldModule(t, user, cluster, flavor, "vault")
			tf.User.WriteFile("secret-id", secretID)
			wantSameButForTheToken(t, tf, "eyJhbGci") // how a JWT starts
		})
	}

	t.Run("the backend's steps keep its state", func(t *testing.T) {
		tf := user.In(t).Terraform(testbed.TerraformCurrent, "backend")
		tf.User.WriteFile("anonymous.yaml", testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: "unused"}))
		tf.User.WriteFile("main.tf", fmt.Sprintf(migrateBackend, "anonymous.yaml", fmt.Sprintf("    token = %q\n", token)))
		tf.MustRun("init")
		tf.MustRun("apply", "-auto-approve")
		steps := tf.User.MustRun("kube-cred", "migrate")
		if !strings.Contains(steps, `set config_path = "kubeconfig.yaml", and remove token`) || !strings.Contains(steps, "init -reconfigure") || strings.Contains(steps, token) {
			t.Fatal("the steps are not as expected")
		}
		tf.User.MustRun("kube-cred", "kubeconfig", "vault-kv", "--path", "secret/clusters/prod", "--token-field", "sa_token", "--vault-addr", vault.Addr,
			"--server", cluster.Server, "--certificate-authority", cluster.CAFile, "-o", "kubeconfig.yaml")
		tf.User.WriteFile("main.tf", fmt.Sprintf(migrateBackend, "kubeconfig.yaml", ""))
		tf.MustRun("init", "-reconfigure")
		tf.MustRun("plan", "-detailed-exitcode")
		cluster.Admin(t, http.MethodGet, "/api/v1/namespaces/default/secrets/tfstate-default-old", "")
	})
}

// The user has no CA and no login, as in a CI job that only validates.
func TestGatewayBlocksAreValid(t *testing.T) {
	t.Parallel()
	tf := testbed.NewUser(t).Terraform(testbed.TerraformCurrent, "module").WithMoreProviders()
	old := `variable "enabled" {}

provider "kubectl" {
  host             = var.enabled ? "https://prod.example.com" : null
  load_config_file = false

  dynamic "exec" {
    for_each = var.enabled ? [1] : []

    content {
      api_version = "client.authentication.k8s.io/v1beta1"
      command     = "gke-gcloud-auth-plugin"
    }
  }
}

resource "kubectl_manifest" "this" { yaml_body = "kind: ConfigMap" }
resource "kubernetes_namespace_v1" "this" {
  metadata { name = "app" }
}
resource "helm_release" "this" {
  name  = "app"
  chart = "chart"
}
`
	for i, form := range [][]string{{"--gateway"}, {"--gateway", "--insecure"}} {
		tf.User.WriteFile("main.tf", old)
		tf.User.WriteFile("kube.tf", tf.User.MustRun("kube-cred", append([]string{"terraform", "eks", "--cluster-name", "demo", "--kubernetes-version", "1.34"}, form...)...))
		if report := tf.User.MustRun("kube-cred", append([]string{"migrate"}, form...)...); !strings.Contains(report, "changed 2 provider blocks\n") {
			t.Fatal(report)
		}
		if i == 0 {
			tf.MustRun("init")
		}
		tf.MustRun("fmt", "-check")
		tf.MustRun("validate")
	}
}
