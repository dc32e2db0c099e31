package migrate_test

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

func TestAModuleThatRunsRemotelyStaysUnlessAllowed(t *testing.T) {
	for name, text := range map[string]string{
		"cloud.tofu":     block("terraform", "cloud {}"),
		"backend.tf":     block("terraform", `backend "remote" {}`),
		"cloud.tf.json":  `{"terraform": {"cloud": {"organization": "acme"}}}`,
		"remote.tf.json": `{"terraform": [{"backend": {"remote": {}}}]}`,
	} {
		module := withBlock("token = " + authToken)
		module["aws.tf"] = module["cloud.tf"]
		delete(module, "cloud.tf")
		module.and(name, text).wantLeft(t, false, "on workers that have no kube-cred")

		options := direct()
		options.AllowRemote = true
		if plan, _ := module.migrated(t, options); len(plan.Migrated) != 1 {
			t.Errorf("%s, where allowed:\n%s", name, report(plan))
		}
		if plan, _ := module.and("main.tf", kubernetes(runs("kube-cred", `["get", "prod"]`))).migrated(t, direct()); len(plan.Migrated) != 1 {
			t.Errorf("%s, with a block that needs kube-cred already:\n%s", name, report(plan))
		}
	}
}

// "" keeps KUBE_TOKEN out, and null lets it in.
func TestATokenThatIsBlankWithoutItsClusterStaysBlank(t *testing.T) {
	const data = "data.aws_eks_cluster_auth.x"
	counted := awsProvider + block(`data "aws_eks_cluster_auth" "x"`, "count = var.on ? 1 : 0", `name = "prod"`)
	for token, want := range map[string]string{
		`var.on ? ` + data + `[0].token : ""`:    `""`,
		`try(` + data + `[0].token, "")`:         `""`,
		`join("", ` + data + `[*].token)`:        `""`,
		`concat(` + data + `[*].token, [""])[0]`: `""`,
		`var.on ? ` + data + `[0].token : null`:  `var.on ? "" : null`,
		`one(` + data + `[*].token)`:             `var.on ? "" : null`,
	} {
		plan, after := files{"main.tf": counted + kubernetes(`host = "https://prod"`, "token = "+token)}.migrated(t, direct())
		if got := outcome(plan); !strings.Contains(got, " token = "+want+" ") {
			t.Errorf("%s: want %s in\n%s", token, want, got)
		}
		if again, _ := after.migrated(t, direct()); !again.IsEmpty() {
			t.Errorf("%s, in a second run:\n%s", token, outcome(again))
		}
	}
}

func TestThePrintedBlocksLackNothing(t *testing.T) {
	cluster := func(name string) tfwrite.Cluster {
		return tfwrite.Cluster{Name: name, Args: []string{"get", name}, Endpoint: kube.Endpoint{Server: "https://" + name}}
	}
	for _, clusters := range [][]tfwrite.Cluster{{cluster("a")}, {cluster("a"), cluster("b")}} {
		module := files{"main.tf": tfwrite.Providers(clusters, tfwrite.Form{}), "app.tf": `module "app" {}`}
		if plan, after := module.migrated(t, direct()); !plan.IsEmpty() || len(plan.Done) != 2*len(clusters) {
			t.Errorf("%s%s", after["main.tf"], report(plan))
		}
	}
}

func TestADataSourceThatCannotFailThePlanIsNoGuard(t *testing.T) {
	const data = `data "kubernetes_server_version" "it"`
	blocks, _, _ := strings.Cut(tfwrite.Providers([]tfwrite.Cluster{{Name: "prod", Args: []string{"get", "prod"}}}, tfwrite.Form{}), "# Fails the plan")
	for _, guard := range []string{block(data, "count = var.n"), block(data, "depends_on = [helm_release.app]"), block(`check "up"`, block(data))} {
		if plan, _ := (files{"main.tf": blocks + guard + `resource "helm_release" "app" {}`}).migrated(t, direct()); !strings.Contains(outcome(plan), "helm_template") {
			t.Errorf("this is taken for one:\n%s", guard)
		}
	}
}
