//go:build unix

package e2e

import (
	"compress/gzip"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// releasedUser has the released config and cache, and a proxy that lets nothing out.
func releasedUser(t *testing.T) *testbed.User {
	t.Helper()
	u := testbed.NewUser(t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("%s was asked for what the released cache holds", r.Host)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(proxy.Close)
	u.SetPairs(strings.Fields(testbed.ReadFile(t, testbed.Released("cache.env")))...)
	u.SetPairs("HTTP_PROXY="+proxy.URL, "HTTPS_PROXY="+proxy.URL, "KUBE_CRED_CONFIG="+testbed.Released("config.yaml"))
	u.WriteFile(u.RuntimeDir+"/kube-cred/cache.db", testbed.ReadFile(t, testbed.Released("cache.db")))
	return u
}

func TestReleasedCacheAndStatus(t *testing.T) {
	t.Parallel()
	u := releasedUser(t)
	for name, want := range map[string]string{"issued": "released-kubernetes-token", "stored": "released-kv-token", "google": "released-google-token"} {
		if u.Credential("get", name).Token != want {
			t.Errorf("%s is not served from the released cache", name)
		}
	}
	signed, err := fakeaws.TokenURL(u.Credential("get", "amazon", "--cluster-name", "other", "--role-arn", fakeaws.RoleARN("deployer")).Token)
	if err != nil || signed.Query().Get("X-Amz-Security-Token") != "released-session" {
		t.Errorf("the released role session does not sign: %v", err)
	}
	u.MustFail(2, []string{"get", "missing"})
	wantFieldsOf(t, testbed.ReadFile(t, testbed.Released("status.json")), u.MustRun("kube-cred", "status", "--json"))
}

func TestReleasedConfigServesASidecar(t *testing.T) {
	t.Parallel()
	u := releasedUser(t).With()
	u.Setenv("KUBE_CRED_SOCKET", u.RuntimeDir+"/sidecar.sock")
	u.Start("kube-credd", "--sidecar", "--config", testbed.Released("config.yaml")) // which refuses a config with any fault
	if token := u.Credential("get", "amazon").Token; !strings.HasPrefix(token, "k8s-aws-v1.") {
		t.Error("the sidecar gives no EKS token")
	}
}

func TestReleasedKubeconfigs(t *testing.T) {
	t.Parallel()
	u, kubectl := releasedUser(t), testbed.Tool(t, "main", "kubectl")
	u.SetPairs("GOOGLE_CREDENTIALS=", "CLOUDSDK_AUTH_ACCESS_TOKEN=ya29.given")
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Header.Get("Authorization"))
	}))
	defer server.Close()
	u.WriteConfig(strings.NewReplacer("server: https://amazon.example.com", "server: "+server.URL, "server: https://issued.example.com:6443", "server: "+server.URL).
		Replace(testbed.ReadFile(t, testbed.Released("config.yaml"))))
	u.Unsetenv("KUBE_CRED_CONFIG")
	for _, row := range []struct{ file, context, want string }{
		{"generated.kubeconfig.yaml", "amazon", "k8s-aws-v1."},
		{"generated.kubeconfig.yaml", "issued", "released-kubernetes-token"},
		{"adopted.kubeconfig.yaml", "cli", "k8s-aws-v1."},
		{"adopted.kubeconfig.yaml", "authenticator", "k8s-aws-v1."},
		{"adopted.kubeconfig.yaml", "google", "ya29.given"},
	} {
		sent := u.MustRun(kubectl, "--kubeconfig", testbed.Released(row.file), "--context", row.context, "--server", server.URL, "--insecure-skip-tls-verify", "get", "--raw", "/")
		if !strings.HasPrefix(sent, "Bearer "+row.want) {
			t.Errorf("%s, context %s: kubectl sent another credential", row.file, row.context)
		}
	}

	u.WriteFile("~/.config/kube-cred/ca.crt", testbed.ReadFile(t, testbed.Released("ca.crt")))
	merged := u.WriteFile("merged", testbed.ReadFile(t, testbed.Released("generated.kubeconfig.yaml")))
	u.MustRun("kube-cred", "kubeconfig", "amazon", "--merge", "-o", merged)
	if got := u.MustRun(kubectl, "--kubeconfig", merged, "config", "get-contexts", "-o", "name"); got != "amazon\nissued\n" {
		t.Errorf("after a merge, the contexts are %q", got)
	}
}

func TestReleasedSchema(t *testing.T) {
	t.Parallel()
	packed, err := os.Open(testbed.Released("schema.json.gz"))
	if err != nil {
		t.Fatal(err)
	}
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	if err != nil {
		t.Fatal(err)
	}
	text, err := io.ReadAll(unpacked)
	if err != nil {
		t.Fatal(err)
	}
	tf := testbed.NewUser(t).Terraform(testbed.TerraformCurrent, "module")
	tf.User.WriteFile("schema.json", string(text))
	tf.User.WriteFile("main.tf", `provider "kubernetes" {}
resource "kubernetes_manifest" "widget" {
  manifest = { apiVersion = "example.com/v1", kind = "Widget", metadata = { name = "w", namespace = "default" } }
}
resource "kubernetes_manifest" "settings" {
  manifest = { apiVersion = "v1", kind = "ConfigMap", metadata = { name = "s", namespace = "default" } }
}`)
	tf.MustRun("init")
	plan := tf.User.MustRun("kube-cred", "run", "file", "--path", "absent.yaml", "--gateway", "--schema", "schema.json", "--", tf.Path, "plan")
	if !strings.Contains(plan, "2 to add") {
		t.Errorf("the plan is:\n%s", plan)
	}
}
