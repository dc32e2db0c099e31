package migrate_test

import (
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func TestOIDCLoginBecomesTheOIDCSource(t *testing.T) {
	values := variables{"realm": cty.StringVal("acme"), "client": cty.StringVal("k8s"), "scope": cty.StringVal("groups")}
	const flags = `"get-token", "--oidc-issuer-url=https://id.example.com/${var.realm}", "--oidc-client-id", var.client, "--oidc-extra-scope", var.scope, "--oidc-extra-scope=email", "--skip-open-browser"`
	const want = "oidc --issuer https://id.example.com/acme --client-id k8s --scopes openid,groups,email --skip-open-browser"
	for command, first := range map[string]string{"kubectl": `"oidc-login", `, "kubelogin": "", "kubectl-oidc_login": ""} {
		got := withBlock(runs(command, "["+first+flags+"]")).args(t, direct(), values)
		if err := accepts(got); err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s gives %q, %v", command, got, err)
		}
	}
}

func TestOIDCLoginStaysWhereItsLoginIsInDoubt(t *testing.T) {
	for why, more := range map[string]string{
		"for --client-secret-file":        `"--oidc-client-secret=` + secret + `"`,
		"it has --password":               `"--password", "` + secret + `"`,
		"this argument is not a constant": `"--grant-type", var.grant`,
		"may decide how it logs in":       `var.flag`,
	} {
		withBlock(runs("kubectl", `["oidc-login", "get-token", "--oidc-issuer-url=https://id", "--oidc-client-id=c", `+more+`]`)).wantLeft(t, false, why)
	}
	withBlock(runs("kubectl", `["other-plugin"]`)).wantLeft(t, false, `it runs "kubectl"`)
}
