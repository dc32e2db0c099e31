package migrate_test

import (
	"strings"
	"testing"
)

func TestTheGatewayIsSuggestedOnlyIfItRemovesTheDataSource(t *testing.T) {
	const data = "data.vault_kv_secret.x.data."
	module := files{
		"vault.tf": `provider "vault" { namespace = "a" }` + "\n" + `data "vault_kv_secret" "x" { path = "kv/x" }` + "\n",
		"main.tf":  kubernetes("host = "+data+"host", "cluster_ca_certificate = "+data+"ca", "token = "+data+"token"),
	}
	for output, want := range map[string]bool{"1": true, data + "owner": false} {
		plan, _ := module.and("outputs.tf", block(`output "o"`, "value = "+output)).migrated(t, direct())
		if len(plan.Caveats) != 1 || strings.Contains(plan.Caveats[0].Fix, "--gateway") != want {
			t.Errorf("with the output %s, the report is\n%swant one note, suggesting --gateway: %t", output, report(plan), want)
		}
	}
}
