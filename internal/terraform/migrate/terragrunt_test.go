package migrate_test

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
)

func generating(contents string) string {
	return "generate \"kube\" {\n  path     = \"kube.tf\"\n  contents = <<-EOF\n" + contents + "  EOF\n}\n"
}

func terragruntPlan(t *testing.T, text string) *migrate.Plan {
	t.Helper()
	return files{"root.hcl": text}.repository(t, direct())["."]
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

func TestAGenerateBlockGetsWhatAModuleWould(t *testing.T) {
	const settings = "host = \"${local.host}\"\ntoken = " + authToken
	text := strings.Replace(generating(`provider "aws" { profile = "${local.profile}" }`+"\n"), `"kube"`, `"aws"`, 1) +
		generating(authData+kubernetes(settings)+block(`provider "helm"`, block("kubernetes =", settings)))
	for form, wanted := range map[bool][]string{
		false: {`command = "kube-cred"`, `"--profile", "${local.profile}"`, `data "kubernetes_server_version"`, `data "aws_eks_cluster_auth"`, "stays, since the module may use it"},
		true:  {"command = ephemeral.kubecred_exec.generated_kube.command", `ephemeral "kubecred_exec" "generated_kube" {}`, `path = "kube_kubecred_override.tf"`},
	} {
		options := direct()
		options.Provider = form
		plan := files{"root.hcl": text}.repository(t, options)["."]
		for _, want := range wanted {
			if len(plan.Migrated) != 2 || !strings.Contains(outcome(plan), want) {
				t.Fatalf("want %s in\n%s", want, outcome(plan))
			}
		}
		if again := (files{"root.hcl": string(plan.Changes[0].After)}).repository(t, options)["."]; !again.IsEmpty() || len(again.Done) != 2 {
			t.Errorf("a second run:\n%s", outcome(again))
		}
	}
}

func TestAGenerateBlockStaysWhereThatIsNotSafe(t *testing.T) {
	gke := block("exec", `command = "gke-gcloud-auth-plugin"`, `env = { KEY = "`+secret+`" }`)
	for why, text := range map[string]string{
		"computes more of it":            generating(kubernetes("${local.settings}", gke)),
		"than its values":                generating("%{ if local.on }\n" + kubernetes(gke) + "%{ endif }\n"),
		"its guard needs":                generating(block(`provider "helm"`, `kubernetes = { exec = { command = "gke-gcloud-auth-plugin" } }`)),
		`there is no provider "aws" blo`: generating(authData + kubernetes("token = "+authToken)),
		"Terragrunt may generate":        generatingAWS("aws.tf", `disable = local.off`) + generating(authData+kubernetes("token = "+authToken)),
	} {
		plan := terragruntPlan(t, text)
		if !plan.IsEmpty() || !strings.Contains(report(plan), why) {
			t.Fatalf("want %q:\n%s", why, outcome(plan))
		}
		if paste := plan.Left[0].Paste; !strings.HasPrefix(paste, "provider ") || !strings.Contains(paste, `"kube-cred"`) || strings.Contains(paste, secret) {
			t.Errorf("%s: the text to paste is\n%s", why, paste)
		}
	}
	if plan := terragruntPlan(t, generating(kubernetes(gke))+block("remote_state", `backend = "remote"`)); !plan.IsEmpty() || plan.Left[0].Paste != "" {
		t.Errorf("with a remote backend:\n%s", outcome(plan))
	}
}

func generatingAWS(path string, settings ...string) string {
	return block(`generate "aws"`, append(settings, `path = "`+path+`"`, "contents = <<EOF\nprovider \"aws\" { profile = \"admin\" }\nEOF")...)
}

func TestWhatTerragruntAddsToAModuleIsNotOverlooked(t *testing.T) {
	token, source := authData+kubernetes("token = "+authToken), func(path string) string { return `terraform { source = "` + path + `" }` + "\n" }
	helm := block(`provider "helm"`, `kubernetes = { exec = { command = "gke-gcloud-auth-plugin" } }`)
	const admin = `provider "aws" { profile = "admin" }`
	const generates, loads = "Terragrunt may generate the provider", "generate \"p\" {\npath = \"p.tf\"\ncontents = file(\"../m/main.tf\")\n}\n"
	for name, c := range map[string]struct {
		tree files
		why  string
	}{
		"an override":                       {files{"m/main.tf": awsProvider + token, "m/terragrunt.hcl": generatingAWS("aws_override.tf")}, generates},
		"a unit that does not parse":        {files{"m/main.tf": awsProvider + token, "u/terragrunt.hcl": source("../m") + generatingAWS("aws.tf") + "{"}, generates},
		"its own heredoc, not parsed":       {files{"m/terragrunt.hcl": strings.ReplaceAll(generating(token), "EOF\n", "EOF \n")}, "unread"},
		"an overwrite":                      {files{"m/aws.tf": awsProvider, "m/main.tf": token, "u/terragrunt.hcl": source("../m") + generatingAWS("aws.tf")}, generates},
		"an override beside the unit":       {files{"m/main.tf": awsProvider + token, "u/terragrunt.hcl": source("../m"), "u/aws_override.tf": admin}, generates},
		"an overwrite beside the unit":      {files{"m/aws.tf": awsProvider, "m/main.tf": token, "u/terragrunt.hcl": source("../m"), "u/aws.tf": admin}, generates},
		"an override beside a heredoc":      {files{"m/terragrunt.hcl": generating(awsProvider + token), "m/aws_override.tf": admin}, generates},
		"a caller in JSON":                  {files{"m/main.tf": token, "main.tf.json": `{"module": {"m": {"source": "./m"}}}`}, "the module that calls"},
		"a caller that does not parse":      {files{"m/main.tf": token, "main.tf": `module "m" { source = "./m" }` + "\n{"}, "the module that calls"},
		"a remote caller in JSON":           {files{"m/main.tf": awsProvider + token, "main.tf.json": `{"module": {"m": {"source": "./m"}}, "terraform": {"cloud": {}}}`}, "workers that have no kube-cred"},
		"a cloud block that does not parse": {files{"m/main.tf": awsProvider + token, "m/cloud.tf": "terraform {\n  cloud {\n"}, "workers that have no kube-cred"},
		"an include":                        {files{"m/main.tf": token + block("terraform", `backend "s3" { bucket = "b" }`), "u/terragrunt.hcl": source("../m"), "root.hcl": generatingAWS("aws.tf")}, generates},
		"a computed source":                 {files{"m/main.tf": token, "u/terragrunt.hcl": source("../${local.name}") + generatingAWS("aws.tf")}, generates},
		"a unit's own block": {files{
			"m/root.hcl": generatingAWS("aws.tf") + generating(token), "m/u/terragrunt.hcl": strings.Replace(generatingAWS("aws.tf"), "admin", "other", 1),
		}, generates},
		"a remote backend":          {files{"m/main.tf": awsProvider + token, "m/terragrunt.hcl": `remote_state { backend = "remote" }`}, "workers that have no kube-cred"},
		"a fragment":                {files{"m/main.tf": helm, "u/terragrunt.hcl": loads}, "its guard needs"},
		"a fragment's token":        {files{"m/main.tf": token, "m/aws.tf": awsProvider, "u/terragrunt.hcl": loads}, "copies its file into other modules"},
		"an empty block in a child": {files{"m/main.tf": `provider "aws" {}` + "\n" + token, "main.tf": awsProvider + `module "m" { source = "./m" }`}, "the module that calls"},
	} {
		if plan := c.tree.repository(t, direct())["m"]; !plan.IsEmpty() || !strings.Contains(report(plan), c.why) {
			t.Errorf("%s: want no change, and %q in\n%s", name, c.why, outcome(plan))
		}
	}
	for name, tree := range map[string]files{
		"a provider of its own":    {"m/main.tf": awsProvider + token, "u/terragrunt.hcl": source("../m"), "other/terragrunt.hcl": generatingAWS("main.tf")},
		"another unit's own files": {"m/main.tf": awsProvider + token, "u/terragrunt.hcl": source("../${local.name}"), "u/main.tf": admin},
		"a unit with no source":    {"m/main.tf": awsProvider + token, "m/terragrunt.hcl": ""},
		"the map form":             {"m/terragrunt.hcl": "generate = {\nk = {\npath = \"k.tf\"\ncontents = <<EOF\n" + awsProvider + token + "EOF\n}\n}\n"},
	} {
		if plan := tree.repository(t, direct())["m"]; len(plan.Migrated) != 1 {
			t.Errorf("%s:\n%s", name, outcome(plan))
		}
	}
}
