package migrate_test

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func generating(contents string) string {
	return "generate \"kube\" {\n  path     = \"kube.tf\"\n  contents = <<-EOF\n" + contents + "  EOF\n}\n"
}

func terragruntPlan(t *testing.T, text string) *migrate.Plan {
	t.Helper()
	dir := t.TempDir()
	testbed.WriteFile(t, dir+"/root.hcl", text)
	plans, err := migrate.Repository{Dir: dir, Progress: func(int, int, string) {}}.Plans(t.Context(), direct())
	if err != nil || len(plans) != 1 {
		t.Fatalf("%d plans, %v", len(plans), err)
	}
	return plans[0]
}

func TestAGenerateBlockKeepsTerragruntsOwnExpressions(t *testing.T) {
	const before = `    provider "kubectl" {
      host = "https://${local.hosts["a}"]}:$${var.port}" # ${local.why}
      cluster_ca_certificate = ${jsonencode(local.ca)}
      exec { command = "kubelogin" }
    }
    provider "helm" {
      kubernetes {
        host = "${local.host}"
        exec {
          command = "aws"
          args    = ["eks", "get-token", "--cluster-name", "${local.name}-$${var.env}", "--region=${local.region}"]
        }
      }
    }
`
	want := strings.NewReplacer(`"aws"`, `"kube-cred"`, `"get-token", `, "", `"--region=${local.region}"]
        }
`, `"--region", "${local.region}"]
        }

        # Keeps KUBE_* variables from replacing the exec block.
        config_path = dirname("/") == "/" ? "/dev/null" : "NUL"
`).Replace(before)
	for _, newline := range []string{"\n", "\r\n"} {
		saved := func(contents string) string { return strings.ReplaceAll(generating(contents), "\n", newline) }
		plan := terragruntPlan(t, saved(before))
		if len(plan.Changes) != 1 || string(plan.Changes[0].After) != saved(want) || len(plan.Left) != 1 || plan.Left[0].Why.At.Line != 7 {
			t.Fatalf("%s%s", plan.Changes, report(plan))
		}
		if again := terragruntPlan(t, saved(want)); !again.IsEmpty() || len(again.Done) != 1 {
			t.Errorf("a second run:\n%s", report(again))
		}
	}
}

func TestAGenerateBlocksDiffHidesItsEnv(t *testing.T) {
	plan := terragruntPlan(t, generating(kubernetes(block("exec", `command = "aws"`, `args = ["eks", "get-token", "--cluster-name", "c", "--cli-read-timeout", "90"]`, `env = { KEY = "`+secret+`" }`))))
	if diff := plan.Changes[0].Diff(); strings.Contains(diff, secret) || !strings.Contains(diff, `KEY = "…"`) {
		t.Error(diff)
	}
}

func TestAGenerateBlockStaysWhereThatIsNotSafe(t *testing.T) {
	gke := runs("gke-gcloud-auth-plugin", "[]")
	for why, text := range map[string]string{
		"computes more of it":    generating(kubernetes("${local.settings}", gke)),
		"than its values":        generating("%{ if local.on }\n" + kubernetes(gke) + "%{ endif }\n"),
		"its guard needs":        generating(block(`provider "helm"`, `kubernetes = { exec = { command = "gke-gcloud-auth-plugin" } }`)),
		"another file may":       generating(awsProvider + authData + kubernetes("token = "+authToken)),
		"that have no kube-cred": generating(kubernetes(gke)) + block("remote_state", `backend = "remote"`),
	} {
		if plan := terragruntPlan(t, text); !plan.IsEmpty() || !strings.Contains(report(plan), why) {
			t.Errorf("want %q:\n%s", why, report(plan))
		}
	}
}
