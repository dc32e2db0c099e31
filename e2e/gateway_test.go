//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

func TestGatewayOneApplyUnderRun(t *testing.T) {
	t.Parallel()
	// The pin is a version behind the server, whose Deployment has more fields.
	s := newGatewayStack(t, testbed.NewUser(t), testbed.TerraformCurrent, "demo", "--kubernetes-version", "1.33")
	s.useExample()
	// Each run has its own gateway, so the apply's never saw the plan.
	gatewayWant(t, s.terraform("plan", "-out", "saved.plan"), 0, "demo has no cluster yet")
	gatewayWant(t, s.terraform("apply", "saved.plan"), 0, "7 added")
	s.wantExampleApplied()
	gatewayWant(t, s.terraform("destroy", "-auto-approve"), 0, "7 destroyed")
	if left, err := filepath.Glob(s.User.Getenv("TMPDIR") + "/kube-cred*"); err != nil || len(left) > 0 {
		t.Errorf("the runs left %v behind (%v)", left, err)
	}
}

func TestAModuleThatNamesItsContextRefusesAnother(t *testing.T) {
	t.Parallel()
	cluster, u := testbed.SharedCluster(t), testbed.NewUser(t)
	u.WriteConfig(fmt.Sprintf("targets:\n  dev: &t {source: file, path: %q}\n  prod: *t\n", cluster.AdminKubeconfig))
	for i, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.TerraformLegacy} {
		t.Run(string(flavor), func(t *testing.T) {
			s := newGatewayStack(t, u, flavor, "dev")
			s.configure(`provider "kubernetes" { config_context = "dev" }`, gatewayConfigMap(fmt.Sprint("named", i)))
			s.mustTerraform("plan", "-out", "saved.plan")
			s.target = []string{"prod"}
			gatewayWant(t, s.terraform("apply", "saved.plan"), 1, `context "dev" does not exist`)
		})
	}
}

// The new cluster has the old one's address, and another CA.
func TestGatewayFollowsAReplacedCluster(t *testing.T) {
	t.Parallel()
	s := newGatewayStack(t, testbed.NewUser(t), testbed.TerraformCurrent, "demo")
	s.useExample()
	opening := regexp.MustCompile(`resource "(kubernetes|helm)_.*\n`)
	for _, file := range []string{"main.tf", "helm.tf"} {
		s.User.WriteFile(file, opening.ReplaceAllString(s.User.ReadFile(file), "$0  lifecycle { replace_triggered_by = [terraform_data.cluster.id] }\n"))
	}
	s.mustTerraform("apply", "-auto-approve")
	old := s.User.ReadFile(".cluster/data/ca.crt")
	gatewayWant(t, s.terraform("apply", "-auto-approve", "-replace=terraform_data.cluster"), 0, "7 added, 0 changed, 7 destroyed", "was replaced", "second apply")
	if s.wantExampleApplied(); s.User.ReadFile(".cluster/data/ca.crt") == old {
		t.Error("the cluster is the old one")
	}
}

// gatewayExampleElsewhere is the example with its cluster left to the test.
func gatewayExampleElsewhere(t *testing.T, u *testbed.User, target string) *gatewayStack {
	t.Helper()
	s := newGatewayStack(t, u, testbed.TerraformCurrent, strings.Fields(target+" --kubernetes-version 1.34 --crds crds --crds chart")...)
	s.useExample()
	s.User.WriteFile("cluster", gatewayPause)
	return s
}

func TestGatewayWaitsForEKS(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	role := w.aws.AddRole("deployer", fakeaws.Role{})
	s := gatewayExampleElsewhere(t, w.User, "eks --cluster-name demo --region eu-west-1 --role-arn "+role)
	apply := s.applyUntilPaused()

	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "CREATING"})
	gatewayWant(t, s.kubectl("get", "namespaces"), 1, "waiting for the cluster of eks demo", "it is CREATING")
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{TokenWebhook: w.aws.Webhook("demo")})
	cluster.MakeAdmin(t, role)
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	gatewayWant(t, apply.finish(), 0, `has no EKS cluster "demo"`, "7 added")
	s.wantExampleApplied()
	if files := w.FilesHolding("k8s-aws-v1."); len(files) > 0 {
		t.Errorf("a token is in %q", files)
	}

	// The daemon still has the endpoint of the deleted cluster.
	cluster.Stop()
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{})
	s.wantPlanToFailUnharmed(`has no EKS cluster "demo"`)
}

func TestGatewayWaitsForGKE(t *testing.T) {
	t.Parallel()
	w := newGKEWorld(t)
	w.SetPairs("GOOGLE_CREDENTIALS="+w.google.KeyFile(t, gkeDeployer), "PATH="+testbed.Bin(t)+":"+testbed.SystemPath(t))
	s := gatewayExampleElsewhere(t, w.User, "gke --credentials terraform --project acme --location europe-west1 --cluster demo")
	apply := s.applyUntilPaused()

	w.google.SetCluster("acme", "europe-west1", "demo", fakegoogle.Cluster{Status: "PROVISIONING"})
	gatewayWant(t, s.kubectl("get", "namespaces"), 1, "waiting for the cluster of gke demo", "it is PROVISIONING")
	cluster := testbed.SharedCluster(t, w.google.Webhook())
	cluster.MakeAdmin(t, gkeDeployer)
	w.google.SetCluster("acme", "europe-west1", "demo", fakegoogle.Cluster{Status: "RUNNING", Public: cluster.Server, CA: cluster.CA})
	gatewayWant(t, apply.finish(), 0, `has no GKE cluster "demo"`, "7 added")
	s.wantExampleApplied()
}

// The secret is written before the server listens, as some installers do.
func TestGatewayWaitsForAKVSecretAndThenForItsServer(t *testing.T) {
	t.Parallel()
	vault := commonVault.Get(t)
	u := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.RootToken)
	s := gatewayExampleElsewhere(t, u, "vault-kv --path secret/demo --kubeconfig-field kubeconfig")
	apply := s.applyUntilPaused()

	ca, port := testbed.NewCA(t), testbed.FreePort(t)
	vault.PutKV(t, "demo", testbed.Fields{"kubeconfig": testbed.Kubeconfig(fmt.Sprint("https://127.0.0.1:", port), ca.PEM, ca.Issue(t, "admin", "system:masters"))})
	apply.resume()
	apply.awaitOutput("trying for up to")
	testbed.StartCluster(t, testbed.ClusterOptions{CA: ca, ClientCA: ca.PEM, Port: port})
	gatewayWant(t, apply.finish(), 0, "Vault has no secret at secret/demo", "7 added")
	s.wantExampleApplied()
}

// wantPlanToFailUnharmed checks that neither a plan nor an apply forgets anything.
func (s *gatewayStack) wantPlanToFailUnharmed(cause string) {
	s.t.Helper()
	before := s.User.ReadFile("terraform.tfstate")
	for _, args := range [][]string{{"plan"}, {"apply", "-auto-approve"}, {"destroy", "-auto-approve"}} {
		result := s.terraform(args...)
		gatewayWant(s.t, result, 1)
		fromTerraform, _, _ := strings.Cut(result.Stderr, "\nkube-cred: hint: ")
		gatewayWant(s.t, testbed.Result{Stdout: fromTerraform[max(0, strings.Index(fromTerraform, "Error: ")):]}, 0,
			"Error: ", "kube-cred: waiting for the cluster of", cause, "terraform state rm")
		if s.User.ReadFile("terraform.tfstate") != before {
			s.t.Fatalf("%s changed the state", args[0])
		}
	}
}

func TestGatewayKeepsTheStateOfALostCluster(t *testing.T) {
	t.Parallel()
	cluster, u := testbed.SharedCluster(t), testbed.NewUser(t)
	installCRD(t, cluster, "Relic", `{"type":"object","properties":{"note":{"type":"string"}}}`)
	kubeconfig := u.Path("k3s.yaml")
	// Each resource stands alone, so that no other's failure shields it.
	for i, resource := range []string{
		gatewayConfigMap("plain"),
		gatewayManifest("undeclared", "test.example.com/v1", "Relic", `note = "old"`),
		"resource \"kubernetes_config_map_v1\" \"typed\" {\n  metadata { name = \"typed\" }\n}",
	} {
		for j, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.TerraformLegacy} {
			t.Run(fmt.Sprint(flavor, "-", i), func(t *testing.T) {
				s := newGatewayStack(t, u, flavor, "file", "--path", kubeconfig, "--kubernetes-version", "1.34")
				u.WriteFile(kubeconfig, testbed.ReadFile(t, cluster.AdminKubeconfig))
				s.configure(strings.ReplaceAll(resource, `name = "`, fmt.Sprintf(`name = "n%d-`, j)))
				s.mustTerraform("apply", "-auto-approve")
				if err := os.Remove(kubeconfig); err != nil {
					t.Fatal(err)
				}
				before := s.User.ReadFile("terraform.tfstate")
				gatewayWant(t, s.terraform("apply", "-auto-approve"), 1, "k3s.yaml does not exist")
				if s.User.ReadFile("terraform.tfstate") != before {
					t.Error("the state has changed")
				}
			})
		}
	}
}
