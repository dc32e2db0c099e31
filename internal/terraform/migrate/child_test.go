package migrate_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// repository returns the plans of modules on disk, by directory.
func (tree files) repository(t *testing.T, options migrate.Options) map[string]*migrate.Plan {
	t.Helper()
	dir := t.TempDir()
	for name, text := range tree {
		testbed.WriteFile(t, filepath.Join(dir, name), text)
	}
	plans, err := migrate.Repository{Dir: dir, AllRoots: true, Progress: func(int, int, string) {}}.Plans(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	byDir := map[string]*migrate.Plan{}
	for _, plan := range plans {
		name, _ := filepath.Rel(dir, plan.Dir)
		if name = filepath.ToSlash(name); byDir[name] == nil || len(plan.Migrated)+len(plan.Left) > 0 { // a unit may have two
			byDir[name] = plan
		}
	}
	return byDir
}

// outcome is the changed files on one line, and then the report.
func outcome(plan *migrate.Plan) string {
	var words []string
	for _, change := range plan.Changes {
		words = append(words, strings.Fields(string(change.After))...)
	}
	return strings.Join(words, " ") + "\n" + report(plan)
}

func output(name, value string) string { return block(`output "`+name+`"`, "value = "+value) }

func calling(arguments ...string) string {
	return block(`module "c"`, append(arguments, `source = "./c"`)...)
}

func TestACredentialIsFollowedThroughAChildModule(t *testing.T) {
	parent := awsProvider + kubernetes(`host = "https://prod"`, "token = module.c.token")
	named := func(name string) string {
		return block(`data "aws_eks_cluster_auth" "x"`, "name = "+name) + output("token", authToken)
	}
	const (
		variable = `variable "name" { default = "usual" }` + "\n"
		cluster  = `resource "aws_eks_cluster" "e" { name = "${var.name}-eks" }` + "\n"
		other    = "provider \"aws\" {\nalias = \"other\"\nprofile = \"admin\"\n}\n"
	)
	for want, tree := range map[string]files{
		`"--cluster-name", var.mine, "--region", "eu-west-1"]`: {"main.tf": parent + calling("name = var.mine"), "c/main.tf": variable + named("var.name")},
		`"--cluster-name", "usual",`:                           {"main.tf": parent + calling(), "c/main.tf": variable + named("var.name")},
		`"--cluster-name", "a-b",`:                             {"main.tf": parent + calling(`name = "a"`), "c/main.tf": variable + `locals { n = { it = "${var.name}-b" } }` + "\n" + named("local.n.it")},
		`"--cluster-name", module.c.name,`:                     {"main.tf": parent + calling(), "c/main.tf": variable + cluster + named("aws_eks_cluster.e.name") + output("name", "aws_eks_cluster.e.name")},
		`"--cluster-name", "usual-eks",`:                       {"main.tf": parent + calling(), "c/main.tf": variable + cluster + named("aws_eks_cluster.e.name")},
		`"prod", "--profile", "admin"]`:                        {"main.tf": parent + other + calling("providers = { aws = aws.other }"), "c/main.tf": named(`"prod"`)},
		`"--role-arn", "arn:aws:iam::111122223333:role/r",`: {
			"main.tf":   parent + calling(`name = "r"`),
			"c/main.tf": variable + named(`"prod"`) + block(`provider "aws"`, block("assume_role", `role_arn = "arn:aws:iam::111122223333:role/${var.name}"`)),
		},
		`AWS_CONFIG_FILE = "${path.module}/c/aws"`: {"main.tf": parent + calling(), "c/main.tf": named(`"prod"`) + block(`provider "aws"`, `shared_config_files = ["${path.module}/aws"]`)},
		`"--cluster-name", "top", "--region", "eu-west-1"]`: {
			"main.tf":     parent + calling(`name = "top"`),
			"c/main.tf":   variable + calling("name = var.name") + output("token", "module.c.token"),
			"c/c/main.tf": variable + named("var.name"),
		},
		`for_each = var.on ? [1] : []`: {
			"main.tf":   parent + calling("create = var.on"),
			"c/main.tf": `variable "create" {}` + "\n" + block(`data "aws_eks_cluster_auth" "x"`, "count = var.create ? 1 : 0", `name = "prod"`) + output("token", "one(data.aws_eks_cluster_auth.x[*].token)"),
		},
		`"--cluster-name", "west",`: {
			"main.tf":   awsProvider + kubernetes(`token = module.c["west"].token`) + calling(`for_each = toset(["east", "west"])`, "name = each.key"),
			"c/main.tf": variable + named("var.name"),
		},
		`"--path", "kv/x", "--token-field", "jwt"`: {
			"main.tf":   `provider "vault" {}` + "\n" + kubernetes("token = module.c.secret.jwt") + calling(),
			"c/main.tf": `data "vault_kv_secret" "x" { path = "kv/x" }` + "\n" + output("secret", "data.vault_kv_secret.x.data"),
		},
		`tobool("true") == true ? "a" : "b"`:                                    {"main.tf": parent + calling(`on = "true"`), "c/main.tf": `variable "on" { type = bool }` + "\n" + named(`var.on == true ? "a" : "b"`)},
		`tolist(toset(["b", "a"]))[0]`:                                          {"main.tf": parent + calling(`all = ["b", "a"]`), "c/main.tf": `variable "all" { type = set(string) }` + "\n" + named("tolist(var.all)[0]")},
		filepath.Join("c", "main.tf") + ":1: data.aws_eks_cluster_auth.x stays": {"main.tf": parent + calling(), "c/main.tf": named(`"prod"`)},
	} {
		if plan := tree.repository(t, direct())["."]; len(plan.Migrated) != 1 || !strings.Contains(outcome(plan), want) {
			t.Errorf("want %s in\n%s", want, outcome(plan))
		}
	}
	for why, tree := range map[string]files{
		"aws_eks_cluster.e.id, which only the child module knows": {"main.tf": parent + calling(), "c/main.tf": variable + cluster + named("aws_eks_cluster.e.id")},
		"var.name, which only the child":                          {"main.tf": parent + calling("name = null"), "c/main.tf": block(`variable "name"`, `default = "usual"`, "nullable = false") + named("var.name")},
		"local.a, which only the child":                           {"main.tf": parent + calling(), "c/main.tf": `locals { a = "${local.a}${local.a}" }` + "\n" + named("local.a")},
		"module.c is not given the provider aws":                  {"main.tf": parent + calling("providers = { google = google }"), "c/main.tf": named(`"prod"`)},
		"the aws provider's access_key":                           {"main.tf": parent + calling(), "c/main.tf": named(`"prod"`) + `provider "aws" { access_key = "` + secret + `" }`},
		"whose directory cannot be read":                          {"main.tf": parent + calling()},
		`has no output "token"`:                                   {"main.tf": parent + calling(), "c/main.tf": authData},
		"passes through more than 8 modules":                      {"main.tf": parent + calling(), "c/main.tf": `module "c" { source = "./" }` + "\n" + output("token", "module.c.token")},
		"not certain which aws provider": {
			"main.tf":   kubernetes("token = module.c.token") + calling() + `provider "amazon" { profile = "p" }` + "\n" + block("terraform", block("required_providers", `amazon = { source = "hashicorp/aws" }`)),
			"c/main.tf": named(`"prod"`),
		},
	} {
		if plan := tree.repository(t, direct())["."]; len(plan.Changes) > 0 || !strings.Contains(report(plan), why) || strings.Contains(report(plan), secret) {
			t.Errorf("want no change, and %s in\n%s", why, outcome(plan))
		}
	}
}

func TestAnExampleThatOnlyTestsCallIsARoot(t *testing.T) {
	const call = `module "it" { source = "../../examples/simple" }` + "\n"
	for want, callers := range map[string]files{
		`command = "kube-cred"`:   {"test/simple/main.tf": call + awsProvider},
		"this test may configure": {"test/simple/main.tf": call + `provider "aws" { profile = "ci" }`},
		"the module that calls":   {"test/simple/main.tf": call, "envs/prod/main.tf": call},
	} {
		tree := callers.and("examples/simple/main.tf", authData+kubernetes("token = "+authToken))
		if got := outcome(tree.repository(t, direct())["examples/simple"]); !strings.Contains(got, want) {
			t.Errorf("want %s in\n%s", want, got)
		}
	}
}
