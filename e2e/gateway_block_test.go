//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// gatewayPID returns that of the user's only gateway, or 0.
func gatewayPID(t *testing.T, u *testbed.User) int {
	t.Helper()
	var running []api.GatewayInfo
	if json.Unmarshal([]byte(u.Run("kube-cred", "gateway", "status", "--json").Stdout), &running) != nil {
		return 0
	}
	return running[0].PID
}

func killGateway(t *testing.T, u *testbed.User) {
	t.Helper()
	pid := gatewayPID(t, u)
	if pid == 0 {
		t.Fatal("no gateway runs")
	}
	daemonMust(t, syscall.Kill(pid, syscall.SIGKILL))
	testbed.AwaitExit(t, pid)
}

// moveHome continues as on another machine, with another CA and no process left.
func (s *gatewayStack) moveHome() {
	s.t.Helper()
	s.User.MustRun("kube-cred", "gateway", "stop")
	s.User.MustRun("kube-cred", "daemon", "stop")
	s.User.Setenv("HOME", s.t.TempDir())
	s.User.MustRun("kube-cred", "gateway", "init")
}

// applyPastAKilledGateway adds a pause between two resources of each provider.
func (s *gatewayStack) applyPastAKilledGateway() {
	s.t.Helper()
	release := `resource "helm_release" %[1]q {
  name       = "release-%[1]s"
  chart      = "` + testbed.Root() + `/examples/providers/chart"
  namespace  = %q
  depends_on = [%s]
}`
	s.User.WriteFile("more.tf", strings.Join([]string{
		gatewayConfigMap("before"), fmt.Sprintf(release, "before", "default", ""), gatewayPausing("kubernetes_manifest.before", "helm_release.before"),
		gatewayConfigMap("after", "terraform_data.pause"), fmt.Sprintf(release, "after", "kube-public", "terraform_data.pause"),
	}, "\n"))
	apply := s.applyUntilPaused()
	killGateway(s.t, s.User)
	time.Sleep(250 * time.Millisecond) // for the last token to expire
	gatewayWant(s.t, apply.finish(), 0, "5 added")
}

// changeAndImport leaves the example with a larger widget.
func (s *gatewayStack) changeAndImport() {
	s.t.Helper()
	s.User.WriteFile("main.tf", strings.Replace(s.User.ReadFile("main.tf"), "size = 3", "size = 4", 1))
	s.mustTerraform("state", "rm", "kubernetes_namespace_v1.shop")
	s.mustTerraform("import", "kubernetes_namespace_v1.shop", "shop")
	gatewayWant(s.t, s.terraform("apply", "-auto-approve"), 0, "kubernetes_manifest.widget: Modifications complete", "0 added")
}

// onFlavors runs a test in parallel with each of them.
func onFlavors(t *testing.T, flavors []testbed.Flavor, test func(*testing.T, testbed.Flavor)) {
	t.Helper()
	for _, flavor := range flavors {
		t.Run(string(flavor), func(t *testing.T) {
			t.Parallel()
			test(t, flavor)
		})
	}
}

func TestOneApplyFromAnExecBlock(t *testing.T) {
	t.Parallel()
	onFlavors(t, []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu, testbed.TerraformLegacy}, func(t *testing.T, flavor testbed.Flavor) { //nolint:thelper // it is the test
		s := newGatewayStack(t, testbed.NewUser(t), flavor, "demo")
		s.plain = true
		s.copyExample()
		s.MustRun("init")
		s.MustRun("validate") // with no CA yet
		s.User.MustRun("kube-cred", "gateway", "init")
		gatewayWant(t, s.terraform("plan", "-out", "saved.plan"), 0, "7 to add")
		s.moveHome()
		gatewayWant(t, s.terraform("apply", "saved.plan"), 0, "7 added")
		s.wantExampleApplied()
		s.changeAndImport()
		s.applyPastAKilledGateway()
		// Whatever outlived the cluster would fail to be destroyed.
		gatewayWant(t, s.terraform("destroy", "-auto-approve"), 0, "12 destroyed")
		if _, err := os.Stat(s.User.Path(".cluster")); err == nil {
			t.Error("the cluster is still there")
		}
	})
}

const eksResource = `provider "aws" {
  region = "eu-west-1"
}

resource "aws_eks_cluster" "demo" {
  name     = "demo"
  role_arn = "arn:aws:iam::` + fakeaws.Account + `:role/control-plane"

  vpc_config {
    subnet_ids = ["subnet-0a", "subnet-0b"]
  }
}

`

// nextChange waits for the aws provider to create or delete the cluster.
func nextChange(t *testing.T, aws *fakeaws.Server, terraform *testbed.Process) fakeaws.ClusterChange {
	t.Helper()
	for {
		select {
		case change := <-aws.ClusterChanges():
			return change
		case <-time.After(100 * time.Millisecond):
			if !terraform.Running() {
				t.Fatalf("Terraform ended first: %+v", terraform.Wait())
			}
		}
	}
}

func TestOneApplyOfEKSWithTheAWSProvider(t *testing.T) {
	t.Parallel()
	onFlavors(t, []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu}, func(t *testing.T, flavor testbed.Flavor) { //nolint:thelper // it is the test
		w := newAWSWorld(t)
		w.export("alice")
		s := newGatewayStack(t, w.User, flavor, "eks", "--cluster-name", "demo", "--region", "eu-west-1")
		s.plain = true
		s.WithMoreProviders()
		s.copyExample()
		s.User.WriteFile("main.tf", regexp.MustCompile(`(?s)# Stands for.*?\n}\n\n`).ReplaceAllString(s.User.ReadFile("main.tf"), eksResource))
		s.User.WriteFile("providers.tf", strings.Replace(s.User.ReadFile("providers.tf"), `"file", "--path", terraform_data.cluster.input`,
			`"eks", "--cluster-name", aws_eks_cluster.demo.name, "--region", "eu-west-1", "--account", "`+fakeaws.Account+`"`, 1))
		s.User.WriteFile("providers.tf", strings.Replace(s.User.ReadFile("providers.tf"), "[terraform_data.cluster]", "[aws_eks_cluster.demo]", 1))
		s.MustRun("init")
		s.User.MustRun("kube-cred", "gateway", "init")
		gatewayWant(t, s.terraform("plan", "-out", "saved.plan"), 0, "7 to add")
		s.moveHome()

		apply := s.User.Start(s.Path, "apply", "saved.plan")
		nextChange(t, w.aws, apply)
		cluster := testbed.StartCluster(t, testbed.ClusterOptions{TokenWebhook: w.aws.Webhook("demo")})
		w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
		testbed.Eventually(t, "the new cluster to refuse the provider", func() bool {
			return strings.Contains(s.User.MustRun("kube-cred", "status"), "answers 403") || !apply.Running()
		})
		cluster.MakeAdmin(t, "arn:aws:iam::"+fakeaws.Account+":user/alice")
		gatewayWant(t, apply.Wait(), 0, "7 added")
		s.wantExampleApplied()
		s.changeAndImport()
		s.applyPastAKilledGateway()
		if files := w.FilesHolding("k8s-aws-v1."); len(files) > 0 {
			t.Errorf("a token is in %q", files)
		}

		s.mustTerraform("state", "rm", "kubernetes_namespace_v1.shop") // with no controller, it would never finish its deletion
		destroy := s.User.Start(s.Path, "destroy", "-auto-approve")
		nextChange(t, w.aws, destroy)
		if left := cluster.Admin(t, http.MethodGet, "/apis/apps/v1/deployments", "") + cluster.Admin(t, http.MethodGet, "/api/v1/secrets", ""); strings.Contains(left, `"uid"`) {
			t.Errorf("the cluster is deleted before its contents: %.300s", left)
		}
		cluster.Stop()
		w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{})
		gatewayWant(t, destroy.Wait(), 0, "11 destroyed")
	})
}

// Both start from what `kube-cred terraform --gateway` prints.
func TestTwoModulesShareAPortAndNotACluster(t *testing.T) {
	t.Parallel()
	u, port := testbed.NewUser(t), strconv.Itoa(testbed.FreePort(t))
	u.MustRun("kube-cred", "gateway", "init")
	var applies []*gatewayApply
	clusters := []*testbed.Cluster{testbed.SharedCluster(t), testbed.SecondCluster(t)}
	names := []string{"verified", "insecure"}
	for i, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu} {
		s := &gatewayStack{Terraform: u.Terraform(flavor, names[i]), t: t, plain: true}
		s.User.WriteFile("pause", gatewayPause)
		s.User.WriteFile("cluster.yaml", testbed.ReadFile(t, clusters[i].AdminKubeconfig))
		blocks := s.User.MustRun("kube-cred", "terraform", "file", "--path", "cluster.yaml", "--gateway", "--gateway-port", port, fmt.Sprint("--insecure=", i == 1))
		s.configure(blocks, gatewayConfigMap("first"), gatewayPausing("kubernetes_manifest.first"), gatewayConfigMap(names[i], "terraform_data.pause"))
		applies = append(applies, s.applyUntilPaused())
	}
	applies[1].resume()
	for i, apply := range applies {
		gatewayWant(t, apply.finish(), 0, "3 added")
		if held := clusters[i].Admin(t, http.MethodGet, "/api/v1/namespaces/default/configmaps", ""); !strings.Contains(held, names[i]) || strings.Contains(held, names[1-i]) {
			t.Errorf("the %s module's cluster holds %s", names[i], held)
		}
	}

	s := applies[0].stack
	s.User.WriteFile("more.tf", gatewayManifest("stray", "example.com/v1", "Undeclared", "size = 1"))
	gatewayWant(t, s.terraform("plan", "-target=kubernetes_manifest.stray"), 1, "no matches for kind")
	testbed.Eventually(t, "status to point to --crds", func() bool { return strings.Contains(u.MustRun("kube-cred", "status"), "--crds") })
	s.plain, s.target = false, []string{"file", "--path", "cluster.yaml"}
	s.configure(gatewayConfigMap("first"))
	gatewayWant(t, s.terraform("plan"), 1, "no matches for kind", "give its CRD file or its chart to --crds")
}
