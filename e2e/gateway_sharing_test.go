//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

var hostSetting = regexp.MustCompile(`host += "(.*)"`)

// The kubectl provider plans from its discovery cache, which it files by host.
func TestTwoClustersOnOnePortShareNoDiscoveryCache(t *testing.T) {
	t.Parallel()
	u, port := testbed.NewUser(t), strconv.Itoa(testbed.FreePort(t))
	u.MustRun("kube-cred", "gateway", "init")
	cluster := testbed.SharedCluster(t)
	var hosts []string
	for _, name := range []string{"east", "west"} {
		tf := u.Terraform(testbed.TerraformCurrent, name).WithMoreProviders()
		tf.User.WriteFile("cluster.yaml", testbed.ReadFile(t, cluster.AdminKubeconfig))
		blocks := tf.User.MustRun("kube-cred", "terraform", "file", "--path", "cluster.yaml", "--gateway", "--gateway-port", port)
		hosts = append(hosts, hostSetting.FindStringSubmatch(blocks)[1])
		first, _, _ := strings.Cut(blocks, `provider "helm"`)
		tf.User.WriteFile("main.tf", strings.Replace(first, `provider "kubernetes" {`, "provider \"kubectl\" {\nload_config_file = false", 1)+
			`resource "kubectl_manifest" "it" { yaml_body = "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: `+name+`}}" }`)
		tf.MustRun("init")
		tf.MustRun("apply", "-auto-approve")
		cluster.Admin(t, http.MethodGet, "/api/v1/namespaces/default/configmaps/"+name, "")
	}
	if caches, _ := filepath.Glob(u.Path("~/.kube/cache/discovery/*/cluster/*/servergroups.json")); hosts[0] == hosts[1] || len(caches) != 2 {
		t.Errorf("the hosts %q have the caches %q", hosts, caches)
	}
}

func TestNoDaemonLetsAnEarlierGatewayForwardAPath(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	w.cluster("k.yaml", "one")
	// That gateway takes out the flags that it knows, and asks the daemon with the rest.
	w.MustFail(2, []string{"file", "--path", "k.yaml", "--gateway-path"}, "kube-cred gateway stop")
}

func TestAContextsClusterGoesIntoItsGatewayBlocks(t *testing.T) {
	t.Parallel()
	u, ca := testbed.NewUser(t), base64.StdEncoding.EncodeToString([]byte(testbed.NewCA(t).PEM))
	kubeconfig := func(proxy string) {
		u.WriteFile("~/.kube/config", fmt.Sprintf(`{apiVersion: v1, kind: Config, contexts: [{name: c, context: {cluster: c, user: c}}],
clusters: [{name: c, cluster: {server: "https://prod.example.com", certificate-authority-data: %s, tls-server-name: inner, proxy-url: %q}}],
users: [{name: c, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kube-cred, args: [vault-kubernetes, --role, r]}}}]}`, ca, proxy))
	}
	kubeconfig("http://proxy.example.com:3128")
	gatewayWant(t, u.Run("kube-cred", "terraform", "--kube-context", "c", "--gateway"), 0,
		`"--server", "https://prod.example.com", "--certificate-authority-data", "`+ca+`", "--tls-server-name", "inner", "--proxy-url", "http://proxy.example.com:3128"`)
	kubeconfig("http://me:hunter2@proxy.example.com:3128")
	for _, form := range []string{"--gateway=true", "--gateway=false"} {
		u.MustFail(5, []string{"terraform", "--kube-context", "c", form}, "proxy-url")
	}
	gatewayWant(t, u.Run("kube-cred", "terraform", "vault-kubernetes", "--role", "r", "--gateway"), 0, "cannot plan: add --server")
}

func TestGatewayStopLetsRequestsFinish(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	arrived, finish := make(chan struct{}), make(chan struct{})
	w.serve("k.yaml", "slow", func(out http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/watch":
			out.(http.Flusher).Flush()
			<-r.Context().Done()
		case "/slow":
			close(arrived)
			<-finish
		}
		_, _ = io.WriteString(out, "done")
	})
	token := w.token(w.User, "file", "--path", "k.yaml")
	watch := w.open(w.User, token, "/watch?watch=true")
	defer watch.Body.Close()
	var stop *testbed.Process
	var meanwhile sync.WaitGroup
	meanwhile.Go(func() {
		defer close(finish)
		<-arrived
		stop = w.Start("kube-cred", "gateway", "stop")
		_, _ = io.Copy(io.Discard, watch.Body) // which ends once the port is free
		w.want(w.User, w.token(w.User, "file", "--path", "k.yaml"), http.StatusOK, "done")
	})
	slow := w.open(w.User, token, "/slow")
	defer slow.Body.Close()
	if body, _ := io.ReadAll(slow.Body); string(body) != "done" {
		t.Errorf("the request under way got %d %s", slow.StatusCode, body)
	}
	meanwhile.Wait()
	gatewayWant(t, stop.Wait(), 0, "stopped the gateway")
}
