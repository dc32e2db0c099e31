//go:build unix

package e2e

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// portWorld has a gateway's port, and API servers that say who they are.
type portWorld struct {
	*testbed.User
	t    *testing.T
	port string
}

func newPortWorld(t *testing.T) portWorld {
	t.Helper()
	return portWorld{testbed.NewUser(t), t, strconv.Itoa(testbed.FreePort(t))}
}

// cluster writes the kubeconfig of a new server, which answers its name to its own token.
func (w portWorld) cluster(path, name string) {
	w.t.Helper()
	w.serve(path, name, func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, name) })
}

func (w portWorld) serve(path, name string, handler http.HandlerFunc) {
	w.t.Helper()
	ca := testbed.NewCA(w.t)
	issued := ca.Issue(w.t, name)
	certificate, err := tls.X509KeyPair([]byte(issued.Certificate), []byte(issued.Key))
	daemonMust(w.t, err)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "Bearer real-"+name {
			handler(out, r)
		}
	}))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	server.StartTLS()
	w.t.Cleanup(server.Close)
	w.WriteFile(path, testbed.Kubeconfig(server.URL, ca.PEM, testbed.Credential{Token: "real-" + name}))
}

func (w portWorld) token(u *testbed.User, target ...string) string {
	w.t.Helper()
	return u.Credential(append(target, "--gateway-port", w.port)...).Token
}

// open sends a GET that trusts the user's CA alone. headers are names and values.
func (w portWorld) open(u *testbed.User, token, path string, headers ...string) *http.Response {
	w.t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testbed.ReadFile(w.t, u.Getenv("HOME")+"/.local/state/kube-cred/gateway-ca.crt")))
	req, err := http.NewRequest(http.MethodGet, "https://127.0.0.1:"+w.port+path, nil)
	daemonMust(w.t, err)
	req.Header.Set("Authorization", "Bearer "+token)
	for pair := range slices.Chunk(headers, 2) {
		req.Header.Set(pair[0], pair[1])
	}
	req.Host = req.Header.Get("Host")
	resp, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}).RoundTrip(req)
	daemonMust(w.t, err)
	return resp
}

func (w portWorld) want(u *testbed.User, token string, status int, phrase string, headers ...string) {
	w.t.Helper()
	resp := w.open(u, token, "/version", headers...)
	defer resp.Body.Close()
	if body, _ := io.ReadAll(resp.Body); resp.StatusCode != status || !strings.Contains(string(body), phrase) {
		w.t.Errorf("got %d %s, want %d with %q", resp.StatusCode, body, status, phrase)
	}
}

func TestATokenAloneSelectsItsCluster(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	users := []*testbed.User{w.User, w.With("HOME=" + t.TempDir()), w.With("KUBE_CRED_NO_DAEMON=1")}
	tokens := make([]string, len(users))
	var all sync.WaitGroup
	for i := range users {
		users[i] = users[i].With()
		users[i].Dir = t.TempDir()
		w.cluster(users[i].Path("k.yaml"), fmt.Sprint("cluster", i))
		all.Go(func() {
			tokens[i] = strings.TrimSpace(users[i].Run("kube-cred", "file", "--path", "k.yaml", "--gateway-port="+w.port, "--token-only").Stdout)
		})
	}
	all.Wait()
	for i, u := range users {
		if w.want(u, tokens[i], http.StatusOK, fmt.Sprint("cluster", i)); strings.Contains(tokens[i], "real-") {
			t.Error("the real credential is handed out")
		}
	}
	for _, token := range []string{"", "real-cluster0", tokens[0][:len(tokens[0])-4] + "AAAA"} {
		w.want(w.User, token, http.StatusUnauthorized, "KUBE_CONFIG_PATHS, KUBE_TOKEN, KUBE_HOST and KUBE_CONFIG_PATH")
	}
	var told string
	for _, u := range users {
		told = cmp.Or(told, regexp.MustCompile(`exit 5, .*\n.*without a token.*\n.*KUBE_TOKEN`).FindString(u.MustRun("kube-cred", "status")))
	}
	if told == "" || strings.Contains(told, "times") {
		t.Errorf("status does not tell once of the clients that bypassed the block: %q", told)
	}
	w.want(w.User, tokens[0], http.StatusForbidden, "web page", "Origin", "https://127.0.0.1:"+w.port)
	w.want(w.User, tokens[0], http.StatusForbidden, "another host", "Host", "example.com")
}

func TestNoTokenForAPortThatAnotherHolds(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	w.cluster("k.yaml", "one")
	squatter, err := net.Listen("tcp", "127.0.0.1:"+w.port)
	daemonMust(t, err)
	w.MustFail(3, []string{"file", "--path", "k.yaml", "--gateway-port", w.port}, "cannot have its port", "choose another port")
	gatewayWant(t, w.Run("kube-cred", "status"), 0, "cannot have its port")
	daemonMust(t, squatter.Close())
	testbed.Eventually(t, "the gateway without a port to end", func() bool { return w.Run("kube-cred", "gateway", "status").Code == 3 })
	w.want(w.User, w.token(w.User, "file", "--path", "k.yaml"), http.StatusOK, "one")
	for _, port := range []string{"0", "65536", "https", ""} {
		w.MustFail(2, []string{"file", "--path", "k.yaml", "--gateway-port", port}, "not a port")
	}
}

func TestTheGatewayOutlivesTheDaemonAndKeepsEachClientsCluster(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	absent := w.token(w.User, "file", "--path", "k.yaml")
	w.want(w.User, absent, http.StatusServiceUnavailable, "waiting for the cluster")
	w.cluster("k.yaml", "old")
	w.want(w.User, absent, http.StatusOK, "old")
	w.KillDaemon()
	w.want(w.User, absent, http.StatusOK, "old")

	later := w.With("PHASE=2")
	w.token(later, "file", "--path", "k.yaml")
	w.cluster("k.yaml", "new")
	w.want(w.User, absent, http.StatusServiceUnavailable, "has become another cluster")
	w.want(w.User, w.token(w.With("PHASE=3"), "file", "--path", "k.yaml"), http.StatusOK, "new")
	gatewayWant(t, w.Run("kube-cred", "status"), 0, "was replaced", "second apply")

	killGateway(t, w.User)
	w.want(w.User, w.token(w.User, "file", "--path", "k.yaml"), http.StatusOK, "new")
	w.want(w.User, absent, http.StatusUnauthorized, "recent token")
	gatewayWant(t, w.Run("kube-cred", "gateway", "stop"), 0, "stopped the gateway of port "+w.port)
	gatewayWant(t, w.Run("kube-cred", "gateway", "status"), 3, "no gateway is running")
}

func TestAnotherAccountIsRefusedAndNotAbsent(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	w.MustFail(5, []string{"eks", "--cluster-name", "demo", "--region", "eu-west-1", "--account", "999999999999", "--gateway-port", strconv.Itoa(testbed.FreePort(t))}, "999999999999")
}

func TestASidecarsJobStartsItsOwnGateway(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	w.cluster("k.yaml", "shared")
	w.WriteFile("targets.yaml", "targets:\n  demo: {source: file, path: k.yaml, allow-uids: [20001]}\n")
	socket := testbed.SharedDir(t) + "/run/agent.sock"
	w.Start("kube-credd", "--sidecar", "--config", "targets.yaml", "--socket", socket)
	job := testbed.NewUserWithUID(t, 20001).With("KUBE_CRED_SOCKET=" + socket)
	w.want(job, w.token(job, "get", "demo", "--kubernetes-version", "1.34"), http.StatusOK, "shared")
	other := testbed.NewUserWithUID(t, 20002).With("KUBE_CRED_SOCKET=" + socket)
	other.MustFail(3, []string{"get", "demo", "--gateway-port", w.port}, "one port serves one user")
	other.MustFail(5, []string{"get", "demo", "--gateway-port", strconv.Itoa(testbed.FreePort(t))})
}

func TestAFrozenGatewayIsNotPassedOverInSilence(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	w.Setenv("KUBE_CRED_NO_DAEMON", "1")
	w.token(w.User, "file", "--path", "k.yaml")
	pid := gatewayPID(t, w.User)
	daemonMust(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	for _, command := range []string{"forget", "logout"} {
		gatewayWant(t, w.With("KUBE_CRED_TIMEOUT=2s").Run("kube-cred", command, "--all"), 3, "port "+w.port+" may still hold a credential", "kube-cred gateway stop")
	}
}

func TestAFrozenGatewayCanBeStopped(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	w.token(w.User, "file", "--path", "k.yaml")
	pid := deployDecode[[]struct{ PID int }](t, w.MustRun("kube-cred", "gateway", "status", "--json"))[0].PID
	daemonMust(t, syscall.Kill(pid, syscall.SIGSTOP))
	defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
	hurried := w.With("KUBE_CRED_TIMEOUT=1s")
	result := hurried.Run("kube-cred", "file", "--path", "k.yaml", "--gateway-port", w.port)
	if gatewayWant(t, result, 3, fmt.Sprintf("(pid %d)", pid), "kube-cred gateway stop"); strings.Contains(result.Stderr, "KUBE_CRED_NO_DAEMON") {
		t.Error("the hint offers a variable that changes nothing here")
	}
	if hurried.MustRun("kube-cred", "gateway", "stop"); testbed.Alive(pid) {
		t.Error("it is still there")
	}
}
