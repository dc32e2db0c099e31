//go:build unix

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestAContextKeepsItsNamespace(t *testing.T) {
	t.Parallel()
	u, kubectl := testbed.NewUser(t), testbed.Tool(t, "main", "kubectl")
	stored := strings.Replace(testbed.Kubeconfig("https://127.0.0.1:1", testbed.NewCA(t).PEM, testbed.Credential{Token: "stored"}), "user: test}", "user: test, namespace: team}", 1)
	u.WriteFile("k3s.yaml", stored)
	vault := commonVault.Get(t)
	vault.PutKV(t, "prod", testbed.Fields{"config": stored})
	u.SetPairs("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.RootToken)

	show := []string{kubectl, "config", "view", "--minify", "-o", "jsonpath={..namespace}"}
	for line, want := range map[string]string{
		"file --path k3s.yaml":                                        "team",
		"file --path k3s.yaml --gateway":                              "team",
		"vault-kv --path secret/prod --kubeconfig-field config":       "team",
		"file --path k3s.yaml --context-namespace other":              "other",
		"file --path absent.yaml --context-namespace other --gateway": "other",
	} {
		target := strings.Fields(line)
		if got := u.MustRun("kube-cred", slices.Concat([]string{"run"}, target, []string{"--"}, show)...); got != want {
			t.Errorf("run %s: the namespace is %q, want %s", line, got, want)
		}
		if !slices.Contains(target, "--gateway") && !strings.Contains(u.MustRun("kube-cred", append([]string{"kubeconfig"}, target...)...), "namespace: "+want+"\n") {
			t.Errorf("kubeconfig %s lacks the namespace %s", line, want)
		}
	}
	u.MustFail(2, strings.Fields("kubeconfig file --path k3s.yaml --context-namespace Team_A"), "not a namespace's name")
}
