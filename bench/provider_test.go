//go:build unix

package bench

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// planningWith returns a module of one manifest, whose exec block has this command.
// Our provider is offered whole, since each Terraform command hashes its three programs.
func planningWith(b *testing.B, flavor testbed.Flavor, cluster *testbed.Cluster, preamble, command string) contender {
	b.Helper()
	tf := newUser(b).Terraform(flavor, "module").WithOwnPackage("1.0.0", testbed.Bin(b))
	for _, name := range []string{"KUBERNETES_EXEC_INFO", "GOGC", "TF_DISABLE_PLUGIN_TLS"} { // the last two would flatter a provider's start
		tf.User.Unsetenv(name)
	}
	tf.User.WriteFile("main.tf", fmt.Sprintf(`%s
provider "kubernetes" {
  host                   = %q
  cluster_ca_certificate = %q
  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = %s
    args        = ["file", "--path", %q]
  }
}
resource "kubernetes_manifest" "settings" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "settings", namespace = "default" } }
}`, preamble, cluster.Server, cluster.CA, command, cluster.AdminKubeconfig))
	tf.MustRun("init")
	if plan := tf.MustRun("plan"); !strings.Contains(plan, "1 to add") {
		b.Fatal(plan)
	}
	return contender{user: tf.User, argv: []string{tf.Path, "plan"}}
}

func BenchmarkPlanWithTheProvider(b *testing.B) {
	const resource = `terraform {
  required_providers {
    kubecred = { source = "kube-cred/kubecred" }
  }
}
ephemeral "kubecred_exec" "this" {}`
	cluster := testbed.SharedCluster(b)
	for _, flavor := range []testbed.Flavor{testbed.TerraformCurrent, testbed.OpenTofu} {
		contenders := []contender{planningWith(b, flavor, cluster, "", `"kube-cred"`), planningWith(b, flavor, cluster, resource, "ephemeral.kubecred_exec.this.command")}
		for _, state := range []string{"a running daemon", "no daemon yet"} {
			medians := inTurn(b, 15, contenders...)
			title(fmt.Sprintf("A plan of one manifest by %s, with %s", flavor, state))
			more := medians[1] - medians[0]
			row(`command = "kube-cred"`, ms(medians[0]))
			row("the provider's form", ms(medians[1]), ms(more)+" more", atMost(more.Seconds(), 0.2, " s more"))
			for i, c := range contenders {
				contenders[i].prepare = func() { c.user.MustRun("kube-cred", "daemon", "stop") }
			}
		}
	}
}

func BenchmarkCachedCallOfARun(b *testing.B) {
	u, args := newUser(b), eksArgs("demo")
	run := rundir.Dir(u.Path(rundir.Prefix + "1"))
	u.MustRun("mkdir", string(run))
	u.MustRun("ln", "-s", testbed.Bin(b)+"/kube-cred", run.Command())
	u.Credential(args...)
	medians := inTurn(b, cachedRounds, contender{user: u, argv: kubeCred(args)}, contender{user: u, argv: append([]string{run.Command()}, args...)})
	title("A cached call, by its command")
	row("kube-cred", ms(medians[0]))
	row("the provider's", ms(medians[1]), times(ratio(medians[1], medians[0])))
}
