package testbed

import (
	"cmp"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// ClusterOptions are all optional.
type ClusterOptions struct {
	// Set is the tool set that supplies kube-apiserver, "main" by default.
	Set string
	// Flags are added to kube-apiserver's.
	Flags []string
	// TokenWebhook is a URL that is sent v1 TokenReviews, whose answers are
	// not cached. TokenWebhookCA is its CA in PEM, if it serves TLS.
	TokenWebhook, TokenWebhookCA string
	// ClientCA is PEM. Certificates that it signed are admitted.
	ClientCA string
	// Port and CA fix the endpoint, for tests that name it before it exists.
	Port int
	CA   *CA
	// Dir holds the data and the service account key. A cluster that starts
	// in the Dir of a stopped one carries on from it.
	Dir string
}

// Cluster is a real kube-apiserver on its own etcd. No controller runs, so a
// deleted namespace stays Terminating and nothing is garbage collected.
type Cluster struct {
	Server string
	// CA is PEM, and CAFile holds it.
	CA, CAFile string
	AdminToken string
	// AdminKubeconfig is a file with the endpoint and AdminToken inline.
	AdminKubeconfig string

	etcd, apiserver *server
}

// StartCluster returns a cluster that is ready. That takes seconds, so prefer [SharedCluster].
func StartCluster(tb testing.TB, opts ClusterOptions) *Cluster {
	tb.Helper()
	etcd, apiserver := Tool(tb, "main", "etcd"), Tool(tb, cmp.Or(opts.Set, "main"), "kube-apiserver")
	dir := cmp.Or(opts.Dir, tb.TempDir())
	file := func(name, content string) string { return WriteFile(tb, filepath.Join(dir, name), content) }
	ca, port := cmp.Or(opts.CA, NewCA(tb)), cmp.Or(opts.Port, FreePort(tb))
	c := &Cluster{Server: "https://" + loopback(port), CA: ca.PEM, CAFile: file("ca.crt", ca.PEM), AdminToken: rand.Text()}
	c.AdminKubeconfig = file("admin.yaml", Kubeconfig(c.Server, c.CA, Credential{Token: c.AdminToken}))

	oneThread := []string{"GOMAXPROCS=1"} // with which they do less work in all
	clients, peers := "http://"+loopback(FreePort(tb)), "http://"+loopback(FreePort(tb))
	c.etcd = startServer(tb, oneThread, etcd, "--data-dir", filepath.Join(dir, "etcd"), "--unsafe-no-fsync",
		"--heartbeat-interval=50", "--election-timeout=250", "--listen-client-urls", clients, "--advertise-client-urls", clients,
		"--listen-peer-urls", peers, "--initial-advertise-peer-urls", peers, "--initial-cluster", "default="+peers)

	accountKey := filepath.Join(dir, "sa.key")
	if _, err := os.Stat(accountKey); err != nil {
		file("sa.key", encodeKey(tb, newKey(tb)))
	}
	serving := ca.Issue(tb, "kube-apiserver")
	args := []string{
		"--etcd-servers", clients, "--secure-port", strconv.Itoa(port), "--bind-address=127.0.0.1", "--advertise-address=127.0.0.1",
		"--tls-cert-file", file("serving.crt", serving.Certificate), "--tls-private-key-file", file("serving.key", serving.Key),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.0.0.0/24", "--authorization-mode=RBAC",
		"--enable-priority-and-fairness=false",
		"--token-auth-file", file("tokens.csv", c.AdminToken+",admin,1,system:masters\n"),
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file", accountKey, "--service-account-signing-key-file", accountKey,
	}
	if opts.TokenWebhook != "" {
		args = append(args, "--authentication-token-webhook-version=v1", "--authentication-token-webhook-cache-ttl=0s",
			"--authentication-token-webhook-config-file", file("webhook.yaml", Kubeconfig(opts.TokenWebhook, opts.TokenWebhookCA, Credential{})))
	}
	if opts.ClientCA != "" {
		args = append(args, "--client-ca-file", file("client-ca.crt", opts.ClientCA))
	}
	c.apiserver = startServer(tb, oneThread, apiserver, append(args, opts.Flags...)...)
	for _, path := range []string{"/readyz", "/api/v1/namespaces/default"} {
		c.apiserver.await(tb, func() bool {
			status, _, err := c.send(Credential{Token: c.AdminToken}, http.MethodGet, path, "")
			return err == nil && status == http.StatusOK
		})
	}
	return c
}

// Stop ends the cluster before the test does.
func (c *Cluster) Stop() {
	c.apiserver.stop()
	c.etcd.stop()
}

// Kubeconfig returns a kubeconfig, all inline, with one context named "test".
func Kubeconfig(server, ca string, credential Credential) string {
	inline := func(pem string) string { return base64.StdEncoding.EncodeToString([]byte(pem)) }
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: test
contexts:
- name: test
  context: {cluster: test, user: test}
clusters:
- name: test
  cluster:
    server: %q
    certificate-authority-data: %q
users:
- name: test
  user:
    token: %q
    client-certificate-data: %q
    client-key-data: %q
`, server, inline(ca), credential.Token, inline(credential.Certificate), inline(credential.Key))
}

func (c *Cluster) send(as Credential, method, path, body string) (int, string, error) {
	req, err := http.NewRequest(method, c.Server+path, strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	req.Header.Set("Content-Type", "application/json")
	if method == http.MethodPatch {
		req.Header.Set("Content-Type", "application/merge-patch+json")
	}
	if as.Token != "" {
		req.Header.Set("Authorization", "Bearer "+as.Token)
	}
	var certificates []tls.Certificate
	if as.Certificate != "" {
		pair, err := tls.X509KeyPair([]byte(as.Certificate), []byte(as.Key))
		if err != nil {
			return 0, "", err
		}
		certificates = append(certificates, pair)
	}
	resp, err := trusting(c.CA, certificates...).Do(req)
	if err != nil {
		return 0, "", err
	}
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	return resp.StatusCode, string(reply), err
}

// Request sends JSON with a credential, and returns the status and the reply.
func (c *Cluster) Request(tb testing.TB, as Credential, method, path, body string) (int, string) {
	tb.Helper()
	status, reply, err := c.send(as, method, path, body)
	check(tb, err)
	return status, reply
}

// Admin returns the reply to an administrator's request that has to succeed.
func (c *Cluster) Admin(tb testing.TB, method, path, body string) string {
	tb.Helper()
	status, reply := c.Request(tb, Credential{Token: c.AdminToken}, method, path, body)
	if status >= http.StatusMultipleChoices {
		tb.Fatalf("%s %s: %d: %s", method, path, status, reply)
	}
	return reply
}

// Who is a user as the cluster sees them.
type Who struct {
	Username string   `json:"username"`
	Groups   []string `json:"groups"`
}

// WhoIs asks whose credential this is. It is zero if the cluster rejects it.
func (c *Cluster) WhoIs(tb testing.TB, credential Credential) Who {
	tb.Helper()
	status, reply := c.Request(tb, credential, http.MethodPost, "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}")
	if status == http.StatusUnauthorized {
		return Who{}
	}
	var review struct{ Status struct{ UserInfo Who } }
	if status != http.StatusCreated || json.Unmarshal([]byte(reply), &review) != nil {
		tb.Fatalf("SelfSubjectReview: %d: %s", status, reply)
	}
	return review.Status.UserInfo
}

// Ensure creates an object in a collection, unless another test has.
func (c *Cluster) Ensure(tb testing.TB, collection, name string) {
	tb.Helper()
	status, reply := c.Request(tb, Credential{Token: c.AdminToken}, http.MethodPost, collection, fmt.Sprintf(`{"metadata":{"name":%q}}`, name))
	if status != http.StatusCreated && status != http.StatusConflict {
		tb.Fatalf("POST %s: %d: %s", collection, status, reply)
	}
}

// ServiceAccount ensures one in the default namespace, and returns its username.
func (c *Cluster) ServiceAccount(tb testing.TB, name string) string {
	tb.Helper()
	c.Ensure(tb, "/api/v1/namespaces/default/serviceaccounts", name)
	return "system:serviceaccount:default:" + name
}

// Token returns a new token, good for an hour, of a [Cluster.ServiceAccount].
func (c *Cluster) Token(tb testing.TB, account string, audiences ...string) string {
	tb.Helper()
	list, err := json.Marshal(audiences)
	check(tb, err)
	reply := c.Admin(tb, http.MethodPost, "/api/v1/namespaces/default/serviceaccounts/"+account+"/token", fmt.Sprintf(`{"spec":{"audiences":%s}}`, list))
	var request struct{ Status struct{ Token string } }
	check(tb, json.Unmarshal([]byte(reply), &request))
	return request.Status.Token
}

// MakeAdmin lets the user do anything, and waits until that has taken effect.
func (c *Cluster) MakeAdmin(tb testing.TB, username string) {
	tb.Helper()
	c.Admin(tb, http.MethodPost, "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", fmt.Sprintf(
		`{"metadata":{"generateName":"admin-"},"roleRef":{"kind":"ClusterRole","name":"cluster-admin"},"subjects":[{"kind":"User","name":%q}]}`, username))
	Eventually(tb, "the binding to take effect", func() bool {
		reply := c.Admin(tb, http.MethodPost, "/apis/authorization.k8s.io/v1/subjectaccessreviews",
			fmt.Sprintf(`{"spec":{"user":%q,"resourceAttributes":{"verb":"*","resource":"*"}}}`, username))
		var review struct{ Status struct{ Allowed bool } }
		check(tb, json.Unmarshal([]byte(reply), &review))
		return review.Status.Allowed
	})
}
