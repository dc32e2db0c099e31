//go:build unix

package e2e

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// doctorSays checks the exit code, and patterns against all output on one line.
func doctorSays(t *testing.T, u *testbed.User, target string, code int, patterns ...string) {
	t.Helper()
	result := u.In(t).Run(testbed.Bin(t)+"/kube-cred", append([]string{"doctor"}, strings.Fields(target)...)...)
	said := strings.Join(strings.Fields(result.Stdout+result.Stderr), " ")
	if result.Code != code {
		t.Errorf("doctor %s: exit %d, want %d: %s", target, result.Code, code, said)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(said) {
			t.Errorf("doctor %s does not say /%s/: %s", target, pattern, said)
		}
	}
}

func TestDoctorOnRealServers(t *testing.T) {
	t.Parallel()
	vault, cluster := testbed.StartVault(t, testbed.VaultOptions{}), testbed.SharedCluster(t)
	vault.ConnectCluster(t, cluster)
	cluster.ServiceAccount(t, "deployer")
	vault.Write(t, "kubernetes/roles/lax", testbed.Fields{"allowed_kubernetes_namespaces": "default", "service_account_name": "deployer"})
	vault.PutKV(t, "stale", testbed.Fields{"token": "made-up", "host": cluster.Server, "ca_cert": cluster.CA})
	u := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.Token(t, vault.Policy(t, "update", "kubernetes/creds/*"), vault.Policy(t, "read", "secret/*")))
	u.WriteFile("ca.crt", cluster.CA)
	u.WriteFile("other.crt", testbed.NewCA(t).PEM)
	lax, at := "vault-kubernetes --role lax --namespace default", " --server "+cluster.Server+" --certificate-authority "

	doctorSays(t, u, lax+" --ttl 10m"+at+"ca.crt", 0,
		`^ok daemon \d+ ms personal.* ok login \d+ ms .*VAULT_TOKEN.* ok source \d+ ms a token from vault-kubernetes.* ok endpoint .* ok TLS \d+ ms TLS 1.3`,
		`ok identity \d+ ms user system:serviceaccount:default:deployer, groups system:serviceaccounts, .*system:authenticated$`)
	doctorSays(t, u, lax, 0, "skip endpoint", `warn the source issued a token that lasts 3\dd`)
	doctorSays(t, u.With("VAULT_TOKEN="), lax, 4, "FAIL login", "the login step failed", "vault login")
	doctorSays(t, u, "vault-kv --path secret/absent", 7, "ok login .* FAIL source")
	doctorSays(t, u, lax+at+"other.crt", 6, "ok endpoint .* FAIL TLS", "--certificate-authority")
	doctorSays(t, u, fmt.Sprintf("%s --server https://127.0.0.1:%d", lax, testbed.FreePort(t)), 6, "ok endpoint .* FAIL connect", "the connect step failed")
	doctorSays(t, u, "vault-kv --path secret/stale", 5, "ok TLS .* FAIL identity", "rejects the credential")
}

func TestDoctorFailsAnExecBlockThatKubectlCannotRun(t *testing.T) {
	t.Parallel()
	for settings, want := range map[string]string{
		"apiVersion: client.authentication.k8s.io/v1beta1, command: /removed/kube-cred": "cannot run /removed/kube-cred",
		"apiVersion: client.authentication.k8s.io/v1alpha1, command: kube-cred":         "apiVersion",
		"apiVersion: client.authentication.k8s.io/v1, command: kube-cred":               "interactiveMode",
	} {
		u := testbed.NewPlainUser(t)
		u.WriteFile("~/.kube/config", "contexts: [{name: c, context: {user: u}}]\nusers: [{name: u, user: {exec: {args: [file, --path, k], "+settings+"}}}]\n")
		doctorSays(t, u, "--kube-context c", 2, want)
		doctorSays(t, u, "--all", 2, "failed context c", want)
	}
}

func TestDoctorSpotsTraps(t *testing.T) {
	t.Parallel()
	ahead := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(20*time.Minute+30*time.Second).UTC().Format(http.TimeFormat))
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer ahead.Close()
	u := testbed.NewUser(t).With("KUBE_TOKEN=hunter2", "PATH=/nowhere", "AWS_PROFILE=dev", "AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=example-secret-key")
	u.WriteFile("~/.aws/config", "[profile dev]\nregion = eu-west-1\n")
	u.WriteFile("ca.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: ahead.Certificate().Raw})))
	doctorSays(t, u, "eks --cluster-name demo --certificate-authority ca.crt --server "+ahead.URL, 5,
		"warn KUBE_TOKEN is set", "warn kube-cred is not on PATH", "warn [^:]*AWS_PROFILE", `warn this machine's clock is 20m\d\ds off`)
}
