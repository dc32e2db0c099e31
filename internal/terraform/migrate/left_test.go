package migrate_test

import (
	"strings"
	"testing"
)

const (
	awsProvider = `provider "aws" { region = "eu-west-1" }` + "\n"
	authData    = `data "aws_eks_cluster_auth" "x" { name = "prod" }` + "\n"
	authToken   = "data.aws_eks_cluster_auth.x.token"
	// secret stands wherever a module may hold one.
	secret = "hunter2hunter2"
)

// block writes one, with a line for each setting.
func block(header string, settings ...string) string {
	return header + " {\n" + strings.Join(settings, "\n") + "\n}\n"
}

func kubernetes(settings ...string) string { return block(`provider "kubernetes"`, settings...) }

func runs(command, args string) string {
	return block("exec", `command = "`+command+`"`, "args = "+args)
}

// The module of each has the cloud provider's settings on line 2 of cloud.tf.
func eksWith(settings ...string) files {
	return files{"cloud.tf": block(`provider "aws"`, settings...), "main.tf": authData + kubernetes("token = "+authToken, `host = "https://prod"`)}
}

func gkeWith(settings ...string) files {
	return files{"cloud.tf": block(`provider "google"`, settings...), "main.tf": `data "google_client_config" "x" {}` + "\n" + kubernetes("token = data.google_client_config.x.access_token")}
}

func vaultWith(settings ...string) files {
	return files{"cloud.tf": block(`provider "vault"`, settings...), "main.tf": `data "vault_kv_secret" "x" { path = "kv/x" }` + "\n" + kubernetes("token = data.vault_kv_secret.x.data.token")}
}

// withBlock has the settings from line 2 of main.tf.
func withBlock(settings ...string) files {
	return files{"cloud.tf": awsProvider + authData + `provider "vault" { namespace = "a" }`, "main.tf": kubernetes(settings...)}
}

func (module files) and(name, text string) files {
	module[name] = text
	return module
}

func (module files) wantLeft(t *testing.T, gateway bool, why string) {
	t.Helper()
	options := direct()
	if gateway {
		options = throughGateway()
	}
	plan, _ := module.migrated(t, options)
	if got := report(plan); len(plan.Changes) > 0 || len(plan.Left) == 0 || !strings.Contains(got, why) || strings.Contains(got, secret) {
		t.Errorf("%d files change, and the report is\n%swant no change, and %q", len(plan.Changes), got, why)
	}
}

func TestABlockStaysWhereItsIdentityIsInDoubt(t *testing.T) {
	const role = `role_arn = "arn:aws:iam::111122223333:role/r"`
	for why, module := range map[string]files{
		"cloud.tf:2: the aws provider's access_key":                    eksWith(`access_key = "` + secret + `"`),
		"cloud.tf:2: the aws provider's assume_role_with_web_identity": eksWith(block("assume_role_with_web_identity", role)),
		"its name begins with data/":                                   withBlock("token = data.vault_kv_secret_v2.x.data.token").and("kv.tf", block(`data "vault_kv_secret_v2" "x"`, `mount = "kv"`, `name = "data/prod"`)),
		"cloud.tf:2: the aws provider's next_years_setting":            eksWith("next_years_setting = true"),
		"cloud.tf:4: kube-cred cannot assume a role with tags":         eksWith(block("assume_role", role, `tags = { a = "b" }`)),
		"cloud.tf:4: kube-cred cannot assume a role with policy":       eksWith(block("assume_role", role, `policy = "{}"`)),
		"there is more than one assume_role":                           eksWith(block("assume_role", role), block("assume_role", role)),
		"cloud.tf:2: the number of assume_role blocks is computed":     eksWith(block(`dynamic "assume_role"`, "for_each = var.roles", block("content", role))),
		"cloud.tf:2: kube-cred reads one file as AWS_CONFIG_FILE":      eksWith(`shared_config_files = ["a", "b"]`),
		"would then hide the caller's AWS_SHARED_CREDENTIALS_FILE":     eksWith("shared_credentials_file = var.file").and("v.tf", `variable "file" { default = "" }`),
		"cloud.tf:3: the aws provider has an STS endpoint":             eksWith(block("endpoints", `sts = "http://localhost:4566"`)),

		`main.tf:1: there is no provider "aws" block`:        eksWith().and("cloud.tf", ""),
		`there is no provider "aws" block, so a parent`:      eksWith().and("cloud.tf", block("terraform", `backend "s3" {}`)),
		"which a parent module configures":                   withBlock("token = data.aws_eks_cluster_auth.y.token").and("y.tf", block(`data "aws_eks_cluster_auth" "y"`, "provider = aws.passed")),
		`(alias proxy), which a parent module`:               withBlock("token = data.aws_eks_cluster_auth.y.token").and("y.tf", block(`data "aws_eks_cluster_auth" "y"`, `provider = "aws.proxy"`)+block(`provider "aws"`, `alias = "proxy"`)),
		"y.tf:2: data.aws_eks_cluster_auth.y picks one of":   withBlock("token = data.aws_eks_cluster_auth.y.token").and("y.tf", block(`data "aws_eks_cluster_auth" "y"`, "provider = aws.by_region[var.region]")),
		`override.tf:1: provider "aws" is defined both here`: eksWith().and("override.tf", block(`provider "aws"`, `profile = "other"`)),
		`z_override.tf.json:1: provider "aws" is defined`:    eksWith().and("z_override.tf.json", `{"provider": {"aws": {"profile": "other"}}}`),
		`provider "kubernetes" is defined both`:              eksWith().and("z_override.tf", kubernetes(`host = "https://other"`)),
		"override.tf:1: this file could not be read":         eksWith().and("override.tf", `provider "aws" {`),
		"cloud.tf:1: this file could not be read":            eksWith().and("cloud.tf", `provider "aws" { secret_key = "`+secret),
		`cloud.tofu:1: provider "aws" is defined both`:       eksWith().and("cloud.tofu", awsProvider),
		"only one of Terraform and OpenTofu reads":           eksWith().and("cloud.tf", "").and("aws.tofu", awsProvider),
		`aws.tf.json:1: provider "aws" is written in JSON`:   eksWith().and("cloud.tf", "").and("aws.tf.json", `{"provider": {"aws": [{"profile": "p"}]}}`),
		`provider "helm" is written in JSON`:                 {"main.tf.json": `{"provider": {"helm": {"kubernetes": {"token": "` + secret + `"}}}}`},

		"cloud.tf:2: the google provider's access_token":      gkeWith(`access_token = "` + secret + `"`),
		"cloud.tf:2: the google provider's credentials may":   gkeWith(`credentials = "{\"private_key\": \"` + secret + `\"}"`),
		"cloud.tf:2: these scopes may lack userinfo.email":    gkeWith(`scopes = ["https://www.googleapis.com/auth/cloud-platform"]`),
		"cloud.tf:2: the google provider's universe_domain":   gkeWith(`universe_domain = "example.com"`),
		"cloud.tf:2: the delegates are not a list":            gkeWith("impersonate_service_account_delegates = var.list", `impersonate_service_account = "a@b"`),
		"the google provider's access_token cannot be":        gkeWith("access_token = data.google_service_account_access_token.x.access_token").and("x.tf", `data "google_service_account_access_token" "x" {}`),
		"cloud.tf:2: the vault provider's token":              vaultWith(`token = "` + secret + `"`),
		"cloud.tf:2: the vault provider's auth_login_azure":   vaultWith(block("auth_login_azure", `role = "r"`)),
		"cloud.tf:2: the vault provider's headers":            vaultWith(block("headers", `value = "`+secret+`"`)),
		"cloud.tf:3: the login's jwt is a secret":             vaultWith(block("auth_login_jwt", `jwt = "`+secret+`"`)),
		"cloud.tf:3: namespace of auth_login_jwt":             vaultWith(block("auth_login_jwt", `namespace = "other"`)),
		"cloud.tf:3: aws_role_arn of auth_login_aws":          vaultWith(block("auth_login_aws", `aws_role_arn = "arn"`)),
		"cloud.tf:4: the login's secret_id is a secret":       vaultWith(block("auth_login", `path = "auth/approle/login"`, `parameters = { role_id = "r", secret_id = var.id }`)),
		"cloud.tf:2: this auth_login is not plainly":          vaultWith(block("auth_login", `path = "auth/userpass/login/me"`, `parameters = { password = "`+secret+`" }`)),
		"logs in with auth_login_oidc only on a condition":    vaultWith(block(`dynamic "auth_login_oidc"`, "for_each = var.laptop ? [1] : []", block("content", `role = "r"`))),
		"v.tf:2: data.vault_generic_secret.v is pinned":       withBlock("token = data.vault_generic_secret.v.data.token").and("v.tf", block(`data "vault_generic_secret" "v"`, "version = 3")),
		"neither one field of data.vault_generic_secret.v":    withBlock("token = base64decode(data.vault_generic_secret.v.data.token)").and("v.tf", block(`data "vault_generic_secret" "v"`, `path = "a/b"`)),
		"kube-cred would refuse the call: --ttl 1m0s is less": withBlock("token = data.vault_kubernetes_service_account_token.v.service_account_token").and("v.tf", block(`data "vault_kubernetes_service_account_token" "v"`, `role = "r"`, `ttl = "1m"`)),

		"main.tf:2: its token is var.token":                    withBlock("token = var.token"),
		"main.tf:2: its token is written in the file":          withBlock(`token = "` + secret + `"`),
		"main.tf:2: its token is a choice between two":         withBlock("token = var.ci ? var.token : " + authToken),
		"main.tf:2: its token is the result of coalesce()":     withBlock("token = coalesce(var.token, " + authToken + ")"),
		"main.tf:2: its token is the result of try()":          withBlock("token = try(" + authToken + ", var.token)"),
		"main.tf:2: its credential comes from module.auth":     withBlock("token = module.auth.token").and("m.tf", `module "auth" {}`),
		"its credential is not simply the token":               withBlock("token = lower(" + authToken + ")"),
		"main.tf:2: local.token is not defined":                withBlock("token = local.token"),
		"its locals refer to each other":                       withBlock("token = local.a").and("l.tf", block("locals", "a = local.b", "b = local.a")),
		"main.tf:3: its client_key does not come from":         withBlock("token = "+authToken, "client_key = tls_private_key.k.pem").and("k.tf", `resource "tls_private_key" "k" {}`),
		"main.tf:3: config_path brings in a kubeconfig":        withBlock("token = "+authToken, `config_path = "~/.kube/config"`),
		"main.tf:1: it also loads ~/.kube/config":              withBlock().and("main.tf", block(`provider "kubectl"`, "token = "+authToken)),
		`main.tf:3: it runs "login.sh"`:                        withBlock("token = var.ci ? "+authToken+" : null", runs("login.sh", "[]")),
		"cloud.tf:2: add_address_to_env is not a constant":     vaultWith("add_address_to_env = var.tell"),
		"its kubernetes settings are a local":                  withBlock().and("main.tf", block(`provider "helm"`, "kubernetes = local.k")+block("locals", "k = { token = "+authToken+" }")),
		"main.tf:2: kubernetes is the result of merge()":       withBlock().and("main.tf", block(`provider "helm"`, "kubernetes = merge(var.a, var.b)")),
		"y.tf:2: each.value of data.aws_eks_cluster_auth.y":    withBlock(`token = data.aws_eks_cluster_auth.y["a"].token`).and("y.tf", block(`data "aws_eks_cluster_auth" "y"`, "for_each = var.all", "name = each.value")),
		"is empty where data.aws_eks_cluster_auth.y lacks the": withBlock(`token = try(data.aws_eks_cluster_auth.y["a"].token, null)`).and("y.tf", block(`data "aws_eks_cluster_auth" "y"`, "for_each = var.all", "name = each.key")),
		"this heredoc cannot stand in args":                    eksWith("profile = <<E\n%{ if true }a%{ endif }\nE"),

		`main.tf:2: it runs "aws-vault"`:                         withBlock(runs("aws-vault", `["exec", "prod", "--", "aws", "eks", "get-token"]`)),
		"the command that it runs is var.program":                withBlock(block("exec", "command = var.program")),
		"main.tf:4: args, or a part of it, is var.extra":         withBlock(runs("aws", `concat(["eks", "get-token"], var.extra)`)),
		"not those of a plain `aws eks get-token`":               withBlock(runs("aws", `["eks", "get-token", "--cluster-name", "c", var.flag]`)),
		"main.tf:4: --profile is not always followed":            withBlock(runs("aws", `concat(["eks", "get-token", "--profile"], var.a ? ["a"] : [])`)),
		"nothing in place of the flag --forward-session-name of": withBlock(runs("aws-iam-authenticator", `["token", "-i", "c", "--forward-session-name"]`)),
		"nothing in place of the flag --use_edge_cloud":          withBlock(runs("gke-gcloud-auth-plugin", `["--use_edge_cloud"]`)),
		"do not show whether it uses gcloud's account":           withBlock(runs("gke-gcloud-auth-plugin", `var.ci ? ["--use_application_default_credentials"] : []`)),
	} {
		t.Run(why, func(t *testing.T) { module.wantLeft(t, false, why) })
	}
}

func TestABlockStaysWhereTheGatewayWouldNotDo(t *testing.T) {
	fromModule := func(name string) files {
		return withBlock("host = module.eks.cluster_endpoint", runs("aws", `["eks", "get-token", "--cluster-name", `+name+`]`)).and("m.tf", `module "eks" {}`)
	}
	for why, module := range map[string]files{
		"main.tf:3: its token may win over the exec":  withBlock("host = var.host", "token = var.ci ? "+authToken+" : null", runs("gke-gcloud-auth-plugin", "[]")),
		"main.tf:1: it has no host":                   withBlock("token = " + authToken),
		"main.tf:3: it does not verify the cluster":   withBlock("host = var.host", "insecure = true", "token = "+authToken),
		"main.tf:2: its host and its credential are":  withBlock("host = var.host", "token = var.ci ? "+authToken+" : null"),
		"main.tf:3: its proxy_url may hold a":         withBlock("host = var.host", `proxy_url = "http://me:`+secret+`@proxy"`, "token = "+authToken),
		"main.tf:3: config_path brings in":            withBlock("host = var.host", `config_path = "config"`, runs("gke-gcloud-auth-plugin", "[]")),
		"needs the cluster's name from module.eks":    fromModule("var.name"),
		"and not an ID, which is unknown at plan":     fromModule("module.eks.cluster_id"),
		"needs the project and location of google_co": gkeWith(`project = "p"`).and("main.tf", `resource "google_container_cluster" "c" {}`+"\n"+kubernetes("host = google_container_cluster.c.endpoint", runs("gke-gcloud-auth-plugin", "[]"))),
	} {
		t.Run(why, func(t *testing.T) { module.wantLeft(t, true, why) })
	}
}

func TestARootModuleNeedsNoProviderBlock(t *testing.T) {
	plan, _ := eksWith().and("cloud.tf", block("terraform", block(`backend "s3"`, `bucket = "state"`))).migrated(t, direct())
	if len(plan.Migrated) != 1 || len(plan.Caveats) > 0 {
		t.Errorf("with a backend:\n%s", report(plan))
	}
	if plan, _ = eksWith().migrated(t, direct()); len(plan.Migrated) != 1 || !strings.Contains(report(plan), `note cloud.tf:1: provider "aws" is empty`) {
		t.Errorf("with an empty block, which a parent could replace:\n%s", report(plan))
	}
}

func TestABlockWithOnlyAKubeconfigIsToldTheWayToTheGateway(t *testing.T) {
	withBlock(`config_path = "kind.yaml"`).wantLeft(t, true, "takes its cluster and credential from a kubeconfig")
}
