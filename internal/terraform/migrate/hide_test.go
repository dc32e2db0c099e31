package migrate_test

import (
	"strings"
	"testing"
)

func TestTheDiffShowsNoValueThatMayBeASecret(t *testing.T) {
	const aws, quoted = `command = "aws", args = ["eks", "get-token", "--cluster-name", "c"]`, `"` + secret + `"`
	helm := func(settings string) files {
		return withBlock().and("main.tf", `provider "helm" { kubernetes = { `+settings+" } }\n")
	}
	inLocals := func(locals string) files {
		return withBlock("token = local.the_clusters_token").and("locals.tf", "locals {\n  the_clusters_token = "+authToken+"\n"+locals+"}\n")
	}
	for shown, module := range map[string]files{
		`db_password = "…"`:           inLocals("  db_password        = " + quoted + "\n"),
		`dsn = "…${var.host}"`:        inLocals(`  dsn                = "me:` + secret + `@${var.host}"` + "\n"),
		`pin = … …`:                   inLocals("  pin                = 1234 # was " + secret + "\n"),
		`pw = "…" }`:                  withBlock("token = local.o.t").and("locals.tf", "locals {\n  o = { t = "+authToken+", pw = "+quoted+" }\n}\n"),
		`AWS_SECRET_ACCESS_KEY = "…"`: helm("exec = { " + aws + ", env = { AWS_SECRET_ACCESS_KEY = " + quoted + " } }"),
		`OTHER = "…"`:                 helm("exec = { " + aws + ", env = merge(var.env, { OTHER = " + quoted + " }) }"),
		`"https://…@proxy"`:           helm(`proxy_url = "https://me:` + secret + `@proxy", exec = { ` + aws + " }"),
		`password = var.ci ? "…"`:     helm("password = var.ci ? " + quoted + " : null, exec = { " + aws + " }"),
		`"--client-secret", "…"`:      withBlock("token = "+authToken, runs("kubelogin", `["--client-secret", `+quoted+`]`)),
		`"get-token", "…"`:            withBlock("token = "+authToken, runs("kubelogin", `["get-token", "--password=`+secret+`"]`)),
		`args = ["…"]`:                withBlock("token = "+authToken, runs("login.sh", `[`+quoted+`]`)),
		`"get", "--", "…"`:            helm(`exec = { command = "kube-cred", args = ["get", "--", ` + quoted + `] }`),
		`VAULT_CAPATH = "/etc/ca"`:    vaultWith(`ca_cert_dir = "/etc/ca"`),
		`token              = ""`:     eksWith(),
	} {
		plan, _ := module.migrated(t, direct())
		var diffs []string
		for _, change := range plan.Changes {
			diffs = append(diffs, change.Diff())
		}
		if diff := strings.Join(diffs, ""); strings.Contains(diff, secret) || !strings.Contains(diff, shown) {
			t.Errorf("the diff shows the secret, or lacks %s:\n%s%s", shown, diff, report(plan))
		}
	}
}
