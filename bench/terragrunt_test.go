//go:build unix

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const unit = `remote_state {
  backend  = "kubernetes"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { secret_suffix = "unit%dx", config_path = %q }
}
`

func BenchmarkTerragrunt(b *testing.B) {
	const units = 20
	aws := fakeaws.Start(b)
	role := aws.AddRole("deployer", fakeaws.Role{})
	cluster := testbed.StartCluster(b, testbed.ClusterOptions{TokenWebhook: aws.Webhook("demo")})
	cluster.MakeAdmin(b, role)
	aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	u := testbed.NewUser(b)
	u.SetPairs(append(aws.Env(), aws.AddUser("ci").Env()...)...)

	tg := u.Terraform(testbed.Terragrunt, "stack")
	kubeconfig := u.Path("kubeconfig")
	for i := range units {
		tg.User.WriteFile(fmt.Sprintf("unit%d/terragrunt.hcl", i), fmt.Sprintf(unit, i, kubeconfig))
		tg.User.WriteFile(fmt.Sprintf("unit%d/main.tf", i), `resource "terraform_data" "x" {}`)
	}
	ours := u.MustRun("kube-cred", "kubeconfig", "eks", "--cluster-name", "demo", "--region", "eu-west-1", "--role-arn", role)
	theirs := strings.NewReplacer("command: kube-cred", "command: "+testbed.Tool(b, "aws", "aws"), "- eks\n", "- eks\n      - get-token\n").Replace(ours)
	u.WriteFile(kubeconfig, ours)
	tg.MustRun("run", "--all", "init")

	title(fmt.Sprintf("%s run --all plan, %d units on the kubernetes backend, EKS with a role", filepath.Base(tg.Path), units))
	for _, plugin := range []struct{ name, kubeconfig string }{{"kube-cred", ours}, {"aws eks get-token", theirs}} {
		u.WriteFile(kubeconfig, plugin.kubeconfig)
		u.MustRun("kube-cred", "forget", "--all")
		u.MustRun("kube-cred", "daemon", "stop")
		before, began := aws.Calls("AssumeRole"), time.Now()
		output := tg.MustRun("run", "--all", "plan")
		took, fetches := time.Since(began), aws.Calls("AssumeRole")-before
		if plans := strings.Count(output, "1 to add"); plans != units {
			b.Fatalf("%d units were planned", plans)
		}
		row(plugin.name+": wall time", fmt.Sprintf("%.1f s", took.Seconds()))
		if plugin.kubeconfig == ours {
			row(plugin.name+": AssumeRole calls", fmt.Sprint(fetches), atMost(float64(fetches), 1, ""))
		} else {
			row(plugin.name+": AssumeRole calls", fmt.Sprint(fetches))
		}
	}
}
