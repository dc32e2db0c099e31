package migrate_test

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/tryfunc"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"
	"github.com/zclconf/go-cty/cty/function/stdlib"
	"pgregory.net/rapid"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

type variables = map[string]cty.Value

// args evaluates those of the last block in main.tf, as Terraform would.
func (module files) args(t *testing.T, options migrate.Options, values variables) (args []string) {
	t.Helper()
	plan, after := module.migrated(t, options)
	parsed, problems := hclsyntax.ParseConfig([]byte(after["main.tf"]), "main.tf", hcl.InitialPos)
	if problems.HasErrors() || len(plan.Migrated) != 1 {
		t.Fatalf("%v\n%s", problems, report(plan))
	}
	blocks := parsed.Body.(*hclsyntax.Body).Blocks
	list, problems := blocks[len(blocks)-1].Body.Blocks[0].Body.Attributes["args"].Expr.Value(&hcl.EvalContext{
		Variables: variables{"var": cty.ObjectVal(values)},
		Functions: map[string]function.Function{"concat": stdlib.ConcatFunc, "split": stdlib.SplitFunc, "try": tryfunc.TryFunc},
	})
	if problems.HasErrors() {
		t.Fatalf("%v\n%s", problems, after["main.tf"])
	}
	for _, arg := range list.AsValueSlice() {
		args = append(args, arg.AsString())
	}
	return args
}

func TestAnEmptyVariableLeavesItsFlagsOut(t *testing.T) {
	const arn = "arn:aws:iam::111122223333:role/r"
	for _, role := range []string{
		block("assume_role", "role_arn = var.role", `session_name = "ci"`),
		block("assume_role", `role_arn = var.role == "" ? null : var.role`, `session_name = "ci"`),
		block(`dynamic "assume_role"`, "for_each = var.role != null ? [1] : []", block("content", "role_arn = var.role", `session_name = "ci"`)),
		block(`dynamic "assume_role"`, "for_each = compact([var.role])", "iterator = it", block("content", "role_arn = it.value", `session_name = "ci"`)),
	} {
		module := eksWith(role).and("variables.tf", `variable "role" { default = null }`)
		for want, values := range map[string][]cty.Value{
			"eks --cluster-name prod": {cty.NullVal(cty.String), cty.StringVal("")},
			"eks --cluster-name prod --role-arn " + arn + " --session-name ci --account 111122223333": {cty.StringVal(arn)},
		} {
			for _, value := range values {
				if got := module.args(t, direct(), variables{"role": value}); strings.Join(got, " ") != want {
					t.Errorf("%swith %#v gives %q", role, value, got)
				}
			}
		}
	}
}

func TestEachVaultLoginIsOneThatKubeCredAccepts(t *testing.T) {
	for login, want := range map[string]string{
		block("auth_login_token_file", `filename = "/run/token"`):                                              "--token-file /run/token",
		block("auth_login_jwt", `role = "ci"`):                                                                 "--auth jwt --auth-role ci --jwt-env TERRAFORM_VAULT_AUTH_JWT",
		block("auth_login_cert", `name = "web"`, `cert_file = "c"`, `key_file = "k"`):                          "--auth cert --auth-role web",
		block("auth_login_aws", `role = "ci"`, `mount = "aws"`, `header_value = "v"`, `aws_region = "r"`):      "--auth aws --auth-role ci --aws-region r --aws-server-id v",
		block("auth_login_oidc", `role = "dev"`, `mount = "sso"`):                                              "--auth oidc --auth-mount sso --auth-role dev",
		block("auth_login", `path = "auth/kubernetes/login"`, `parameters = { role = "r", jwt = file("/t") }`): "--auth jwt --auth-mount kubernetes --auth-role r --jwt-file /t",
	} {
		got := vaultWith(login).args(t, direct(), nil)
		if err := accepts(got); err != nil || strings.Join(got, " ") != "vault-kv --path kv/x --vault-env terraform "+want {
			t.Errorf("%sgives %q, %v", login, got, err)
		}
	}
}

func TestTheGatewayIsToldOfAClusterInAnotherAccount(t *testing.T) {
	module := eksWith(`allowed_account_ids = ["444455556666"]`).and("main.tf", `data "aws_eks_cluster" "c" { name = "c" }`+"\n"+kubernetes(
		"host = data.aws_eks_cluster.c.endpoint", runs("aws", `["eks", "get-token", "--cluster-name", "c", "--role-arn", "arn:aws:iam::111122223333:role/r"]`)))
	if _, after := module.migrated(t, throughGateway()); !strings.Contains(after["main.tf"], `"--server", data.aws_eks_cluster.c.endpoint,`) {
		t.Error(after["main.tf"])
	}
}

func TestAHeredocBecomesOneArgument(t *testing.T) {
	module := withBlock("host = var.host", "cluster_ca_certificate = <<-PEM\n  first\n  ${var.line}\n  PEM", "token = "+authToken)
	got := module.args(t, throughGateway(), variables{"host": cty.StringVal("h"), "line": cty.StringVal("second")})
	if !slices.Contains(got, "first\nsecond\n") {
		t.Errorf("args are %q", got)
	}
}

// Text from two settings meets in one string, and must not become a template there.
func TestTextStaysText(t *testing.T) {
	text := rapid.StringOfN(rapid.SampledFrom([]rune("a$%{}\"\\\n é")), 1, 6, -1)
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" && seed.Set("1") != nil {
		t.Fatal("cannot seed the test")
	}
	rapid.Check(t, func(r *rapid.T) {
		mount, name := text.Draw(r, "mount"), text.Draw(r, "name")
		joined := tfconfig.Join(tfconfig.String(mount), tfconfig.Compose("var.middle"), tfconfig.String(name), tfconfig.String(mount)).Source()
		parsed, problems := hclsyntax.ParseExpression([]byte(joined), "", hcl.InitialPos)
		got, more := parsed.Value(&hcl.EvalContext{Variables: variables{"var": cty.ObjectVal(variables{"middle": cty.StringVal("/")})}})
		if problems.HasErrors() || more.HasErrors() || got.AsString() != mount+"/"+name+mount {
			r.Fatalf("%s is %#v: %v %v", joined, got, problems, more)
		}
	})
}

// A later source is its own rule and nothing more. This one's credential
// is a certificate on a resource, which stays.
func TestTheEngineKnowsNoSource(t *testing.T) {
	options := migrate.Options{Accepts: func([]string) error { return nil }, Sources: []sources.Definition{{Name: "acme"}}, Rules: []rules.Rule{{
		Source: "acme", Types: []string{"acme_cluster"}, FromBlock: func(reads rules.Reads) (*tfconfig.Call, error) {
			if !reads.Certificate.Is("kube_config", "0", "client_certificate", "base64decode()") || !reads.Password.Is("kube_config", "0", "password") {
				return nil, reads.From.At.Remarkf("unexpected")
			}
			settings, err := reads.From.Settings()
			call := tfconfig.NewCall("acme")
			call.Add("cluster", settings.Get("name"))
			return call, err
		},
	}}}
	module := files{"cluster.tf": `resource "acme_cluster" "c" { name = "prod" }`, "main.tf": kubernetes(
		"client_certificate = base64decode(acme_cluster.c.kube_config.0.client_certificate)", "password = acme_cluster.c.kube_config[0].password")}
	plan, _ := module.migrated(t, options)
	if got := module.args(t, options, nil); !slices.Equal(got, []string{"acme", "--cluster", "prod"}) || len(plan.Removed) > 0 {
		t.Errorf("args are %q\n%s", got, report(plan))
	}
}
