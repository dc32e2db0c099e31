//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// adoptOriginal is as `aws eks update-kubeconfig` writes it.
const adoptOriginal = `apiVersion: v1
kind: Config
current-context: demo
clusters:
- name: demo
  cluster: {server: %q, certificate-authority-data: %s}
contexts:
- name: demo
  context: {cluster: demo, user: demo}
users:
- name: demo
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: %q
      args: [--region, eu-west-1, eks, get-token, --cluster-name, demo, --output, json, --role, %q]
      env:
      - {name: AWS_PROFILE, value: work}
`

func TestKubectlIsTheSameUserAfterAdoption(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.credentials("[default]\n" + w.keys("bob") + "[work]\n" + w.keys("alice"))
	w.role("admin", "user/alice")
	cluster := testbed.SharedCluster(t, w.aws.Webhook("demo"))
	role := fakeaws.RoleARN("admin")
	w.WriteFile("~/.kube/config", fmt.Sprintf(adoptOriginal, cluster.Server, base64.StdEncoding.EncodeToString([]byte(cluster.CA)), testbed.Tool(t, "aws", "aws"), role))
	whoami := func() string {
		return w.MustRun(testbed.Tool(t, "main", "kubectl"), "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}")
	}

	before := whoami()
	w.MustRun("kube-cred", "adopt")
	if after, again := whoami(), whoami(); before != role || after != role || again != role {
		t.Errorf("kubectl was %s, then %s and %s", before, after, again)
	}
	if calls := w.aws.Calls("AssumeRole"); calls != 2 {
		t.Errorf("%d AssumeRole calls, want the CLI's one and one of ours", calls)
	}
}

func TestUndoOfAReleasedAdoptionKeepsWhatCameSince(t *testing.T) {
	t.Parallel()
	u, kubectl := testbed.NewPlainUser(t), testbed.Tool(t, "main", "kubectl")
	original := testbed.ReadFile(t, testbed.Released("adopted.kubeconfig.yaml.before-kube-cred"))
	u.WriteFile("~/.kube/config", testbed.ReadFile(t, testbed.Released("adopted.kubeconfig.yaml")))
	u.WriteFile("~/.kube/config.before-kube-cred", original)
	u.WriteFile("never-adopted", original)
	for _, file := range []string{u.Path("~/.kube/config"), "never-adopted"} {
		u.MustRun("kube-cred", writing("later", file, "--merge")...)
		u.MustRun(kubectl, "--kubeconfig", file, "config", "set-credentials", "cli", "--exec-env", "AWS_PROFILE=since")
		u.MustRun(kubectl, "--kubeconfig", file, "config", "set-credentials", "admin", "--token", "rotated")
	}
	if output := u.MustRun("kube-cred", "adopt", "--undo"); !strings.Contains(output, "restored 3 users") || !strings.Contains(output, "left user later alone") {
		t.Errorf("undo said:\n%s", output)
	}
	if !reflect.DeepEqual(asKubectl(t, u, "~/.kube/config"), asKubectl(t, u, "never-adopted")) {
		t.Errorf("the file is not as if never adopted:\n%s", u.ReadFile("~/.kube/config"))
	}
}

// bearerEcho is a server that answers with the credential that it was sent.
func bearerEcho(t *testing.T) (server, ca string) {
	t.Helper()
	echo := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
	}))
	t.Cleanup(echo.Close)
	return echo.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: echo.Certificate().Raw}))
}

// countingPlugin gives the token WHO-N on its Nth run.
const countingPlugin = `#!/bin/sh
echo >> "$HOME/runs"
echo '{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":"'$WHO-$(grep -c '' "$HOME/runs")'"}}'
`

func TestAdoptedUsersWorkWithoutKubeCredOnPath(t *testing.T) {
	t.Parallel()
	u, kubectl := testbed.NewPlainUser(t).With("CLOUDSDK_AUTH_ACCESS_TOKEN=ya29.given", "KUBECONFIG=contexts:users/config"), testbed.Tool(t, "main", "kubectl")
	server, ca := bearerEcho(t)
	u.WriteFile("ca.crt", ca)
	u.WriteFile("users/token.sh", countingPlugin)
	u.WriteFile("contexts", `clusters: [{name: c, cluster: {server: "`+server+`", certificate-authority: ca.crt}}]
contexts:
- {name: script, context: {cluster: c, user: script}}
- {name: google, context: {cluster: c, user: google}}
- {name: other, context: {cluster: c, user: other}}
`)
	u.WriteFile("users/config", `users:
- name: script
  user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: ./token.sh, args: [--password=hunter2], env: [{name: WHO, value: me}]}}
- name: google
  user: {auth-provider: {name: gcp, config: {cmd-path: /sdk/bin/gcloud, cmd-args: config config-helper --format=json, access-token: hunter2}}}
- name: other
  user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: tsh}}
`)
	u.MustFail(2, []string{"adopt", "--kube-context", "scrip"}, "did you mean script?")
	output := u.MustRun("kube-cred", "adopt", "--wrap", "--kube-context", "script", "--kube-context", "google")
	if !strings.Contains(output, "changed 2 users") || !strings.Contains(output, "left user other alone: it is not the user of a context named") || strings.Contains(output, "hunter2") {
		t.Errorf("adopt said:\n%s", output)
	}
	u.MustRun("kube-cred", "kubeconfig", "gke", "--server", server, "--certificate-authority", "ca.crt", "--name", "written", "--merge", "--absolute")
	u.MustRun("kube-cred", "kubeconfig", "gke", "--server", server, "--certificate-authority", "ca.crt", "--name", "written", "--merge")

	ide := u.With("PATH=" + testbed.SystemPath(t))
	for _, call := range [][2]string{{"script", "me-1"}, {"script", "me-1"}, {"google", "ya29.given"}, {"written", "ya29.given"}} {
		if got := ide.MustRun(kubectl, "--context", call[0], "get", "--raw", "/"); got != call[1] {
			t.Errorf("context %s sent %s, want %s", call[0], got, call[1])
		}
	}
	if output := u.MustRun("kube-cred", "adopt", "--undo"); strings.Contains(output, "hunter2") || !reflect.DeepEqual(asKubectl(t, u, "users/config"), asKubectl(t, u, "users/config.before-kube-cred")) {
		t.Errorf("undo said:\n%s", output)
	}
}
