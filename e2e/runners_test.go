//go:build unix

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// A worker of HCP Terraform has the module, and nothing else of ours.
func TestBothProgramsInTheModule(t *testing.T) {
	t.Parallel()
	cluster := testbed.SharedCluster(t)
	s := newGatewayStack(t, testbed.NewUser(t), testbed.TerraformCurrent)
	s.plain = true
	s.User.WriteFile("cluster.yaml", testbed.ReadFile(t, cluster.AdminKubeconfig))
	s.User.MustRun("kube-cred", "install", "bin")
	blocks := s.User.MustRun("kube-cred", "terraform", "file", "--path", "cluster.yaml", "--gateway", "--insecure", "--gateway-port", strconv.Itoa(testbed.FreePort(t)))
	s.User.MustRun("kube-cred", "daemon", "stop")
	s.User.SetPairs("PATH="+testbed.SystemPath(t), "HOME="+t.TempDir())
	s.configure(strings.ReplaceAll(blocks, `"kube-cred"`, `"${path.root}/bin/kube-cred"`), gatewayConfigMap("remote"))
	s.mustTerraform("plan", "-out", "saved.plan")
	s.User.MustRun(s.User.Path("bin/kube-cred"), "gateway", "stop")
	s.User.Setenv("HOME", t.TempDir())
	gatewayWant(t, s.terraform("apply", "saved.plan"), 0, "1 added")
}

func TestTerragruntsRoleIsTheExecBlocksIdentity(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	role := w.aws.AddRole("deployer", fakeaws.Role{})
	cluster := testbed.SharedCluster(t, w.aws.Webhook("demo"))
	cluster.MakeAdmin(t, role)
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	unit := w.Terraform(testbed.Terragrunt, "unit")
	unit.User.Setenv("AWS_REGION", "eu-west-1")
	providers, _, _ := strings.Cut(w.MustRun("kube-cred", "terraform", "eks", "--cluster-name", "demo", "--region", "eu-west-1"), "# Only if the state")
	unit.User.WriteFile("main.tf", providers+gatewayConfigMap("as-role"))
	unit.User.WriteFile("terragrunt.hcl", fmt.Sprintf("iam_role = %q\n", role))
	gatewayWant(t, unit.Run("apply", "-auto-approve"), 0, "1 added")
}
