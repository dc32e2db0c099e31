package gateway

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/chart"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const (
	realToken = "the-real-token"
	// The user agents are those that the programs send.
	provider     = "terraform-provider-kubernetes_v3.1.0/v0.0.0 (linux/amd64) kubernetes/$Format"
	helmProvider = "terraform-provider-helm_v3.1.2/v0.0.0 (linux/amd64) kubernetes/$Format"
	kubectl      = "kubectl/v1.34.3 (linux/amd64) kubernetes/df11db1"
	configMaps   = "/api/v1/namespaces/default/configmaps"
)

func absence() error {
	return fault.New(fault.NotFound, "k3s.yaml does not exist", "create it")
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// rig is a gateway between a client and whatever servers the test starts, with
// the test in the daemon's place. The cluster is absent at first.
type rig struct {
	*Private
	t      *testing.T
	client *http.Client
	listen func(address string) net.Listener

	mu     sync.Mutex
	daemon func(api.AccessRequest) (api.Access, error)
	asked  []api.AccessRequest
	told   []string
	// silentFor is how long each lookup takes.
	silentFor time.Duration
	// switched says that the caller has become someone else.
	switched atomic.Bool
}

// onSockets uses the loopback interface.
func onSockets(t *testing.T, opts Options) *rig {
	t.Helper()
	return newRig(t, opts, new(net.Dialer).DialContext, func(string) net.Listener {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		return listener
	})
}

// inMemory uses pipes, on which the clock of a synctest bubble keeps running.
func inMemory(t *testing.T, opts Options) *rig {
	t.Helper()
	var listeners sync.Map
	dial := func(_ context.Context, _, address string) (net.Conn, error) {
		if found, ok := listeners.Load(address); ok {
			near, far := net.Pipe()
			select {
			case found.(*pipeListener).conns <- far:
				return near, nil
			case <-found.(*pipeListener).closed:
			}
		}
		return nil, syscall.ECONNREFUSED
	}
	return newRig(t, opts, dial, func(address string) net.Listener {
		listener := &pipeListener{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
		listeners.Store(address, listener)
		return listener
	})
}

type pipeListener struct {
	address string
	conns   chan net.Conn
	closed  chan struct{}
	once    sync.Once
}

func (l *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l *pipeListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (l *pipeListener) Addr() net.Addr { return &net.UnixAddr{Name: l.address} }

func newRig(t *testing.T, opts Options, dial func(context.Context, string, string) (net.Conn, error), listen func(string) net.Listener) *rig {
	t.Helper()
	r := &rig{t: t, listen: listen}
	r.fail(absence())
	opts.Label = "demo"
	opts.Access = func(req api.AccessRequest) (api.Access, error) {
		r.mu.Lock()
		daemon := r.daemon
		if r.asked = append(r.asked, req); r.silentFor > 0 {
			defer time.Sleep(r.silentFor)
		}
		defer r.mu.Unlock()
		return daemon(req)
	}
	opts.StillHas = func(api.Access) bool { return !r.switched.Load() }
	opts.Tell = func(message string) {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.told = append(r.told, message)
	}
	var err error
	opts.Network = newNetwork(dial)
	r.Private, err = serve(opts, listen("127.0.0.1:1"))
	check(t, err)
	r.client = &http.Client{
		Transport:     &http.Transport{DialContext: dial, TLSClientConfig: trusting(r.Endpoint.CA), DisableCompression: true},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	t.Cleanup(r.Close)
	t.Cleanup(r.client.CloseIdleConnections)
	return r
}

func trusting(ca string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM([]byte(ca))
	return config
}

func (r *rig) setDaemon(daemon func(api.AccessRequest) (api.Access, error)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.daemon = daemon
}

func (r *rig) fail(err error) {
	r.setDaemon(func(api.AccessRequest) (api.Access, error) { return api.Access{}, err })
}

func accessTo(endpoint kube.Endpoint, token string) api.Access {
	return api.Access{Endpoint: endpoint, Credential: kube.Credential{Token: token, Expires: time.Now().Add(5 * time.Minute)}}
}

func (r *rig) point(endpoint kube.Endpoint) {
	r.setDaemon(func(api.AccessRequest) (api.Access, error) { return accessTo(endpoint, realToken), nil })
}

func (r *rig) lookups() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return len(r.asked)
}

func (r *rig) tellings() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.told)
}

// server is an API server that may be started later than it is named.
type server struct {
	kube.Endpoint
	ca   *testbed.CA
	http *http.Server
}

func (r *rig) planServer() *server {
	ca := testbed.NewCA(r.t)
	return &server{Endpoint: kube.Endpoint{Server: "https://127.0.0.1:6443", CA: ca.PEM}, ca: ca}
}

// start serves HTTP/2 on sockets, and admits any client certificate of its CA.
func (r *rig) start(s *server, handler http.HandlerFunc) *server {
	r.t.Helper()
	issued := s.ca.Issue(r.t, "kube-apiserver")
	certificate, err := tls.X509KeyPair([]byte(issued.Certificate), []byte(issued.Key))
	check(r.t, err)
	listener := r.listen(strings.TrimPrefix(s.Server, "https://"))
	_, onSocket := listener.(*net.TCPListener)
	if onSocket {
		s.Server = "https://" + listener.Addr().String()
	}
	s.http = &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Audit-Id", "1")
			handler(w, req)
		}),
		ErrorLog: slog.NewLogLogger(slog.DiscardHandler, slog.LevelError), Protocols: new(http.Protocols),
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: tls.VerifyClientCertIfGiven, ClientCAs: trusting(s.CA).RootCAs},
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetHTTP2(onSocket)
	go func() { _ = s.http.ServeTLS(listener, "", "") }()
	r.t.Cleanup(func() { s.http.Close() })
	return s
}

// cluster starts a server and has the daemon name it.
func (r *rig) cluster(handler http.HandlerFunc) *server {
	r.t.Helper()
	s := r.start(r.planServer(), handler)
	r.point(s.Endpoint)
	return s
}

func says(text string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }
}

func (r *rig) request(userAgent, method, path string, body io.Reader) *http.Request {
	r.t.Helper()
	req, err := http.NewRequest(method, r.Endpoint.Server+path, body)
	check(r.t, err)
	req.Header.Set("Authorization", "Bearer "+r.Token)
	req.Header.Set("User-Agent", userAgent)
	return req
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
	took   time.Duration
}

// do may be called from any goroutine.
func (r *rig) do(req *http.Request) reply {
	r.t.Helper()
	began := time.Now()
	resp, err := r.client.Do(req)
	if err != nil {
		r.t.Error(err)
		return reply{t: r.t}
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		r.t.Error(err)
	}
	return reply{r.t, resp.StatusCode, resp.Header, string(body), time.Since(began)}
}

func (r *rig) send(userAgent, method, path, body string) reply {
	r.t.Helper()
	return r.do(r.request(userAgent, method, path, strings.NewReader(body)))
}

func (r *rig) get(userAgent, path string) reply {
	r.t.Helper()
	return r.send(userAgent, http.MethodGet, path, "")
}

func (p reply) want(status int, phrases ...string) reply {
	p.t.Helper()
	if p.status != status {
		p.t.Errorf("status %d, want %d: %.300s", p.status, status, p.body)
	}
	for _, phrase := range phrases {
		if !strings.Contains(p.body, phrase) {
			p.t.Errorf("the reply lacks %q: %.600s", phrase, p.body)
		}
	}
	return p
}

func (p reply) without(phrase string) {
	p.t.Helper()
	if strings.Contains(p.body, phrase) {
		p.t.Errorf("the reply has %q", phrase)
	}
}

// wantRefusal checks for the one form whose message Terraform prints at once.
func (p reply) wantRefusal(phrases ...string) reply {
	p.t.Helper()
	var status metav1.Status
	if json.Unmarshal([]byte(p.body), &status) != nil || status.Kind != "Status" || status.Code != http.StatusServiceUnavailable ||
		status.Reason != metav1.StatusReasonServiceUnavailable || p.header.Get("Content-Type") != "application/json" || p.header.Get("Retry-After") != "" {
		p.t.Errorf("not a Status of 503: %v %.300s", p.header, p.body)
	}
	return p.want(http.StatusServiceUnavailable, phrases...)
}

func (p reply) wantAfter(least, most time.Duration) {
	p.t.Helper()
	if p.took < least || p.took > most {
		p.t.Errorf("the reply took %v, want %v to %v", p.took, least, most)
	}
}

// withSnapshot has 1.34, a Widget with a schema and a Blob without.
func withSnapshot(t *testing.T) Options {
	t.Helper()
	var text strings.Builder
	for kind, root := range map[string]string{"Widget": "{type: object, properties: {size: {type: integer}}}", "Blob": "{type: object}"} {
		fmt.Fprintf(&text, `---
kind: CustomResourceDefinition
metadata: {name: %[1]ss.example.com}
spec: {group: example.com, scope: Namespaced, names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, schema: {openAPIV3Schema: %[3]s}}]}
`, strings.ToLower(kind), kind, root)
	}
	crds, err := schema.LoadCRDs([]string{testbed.WriteFile(t, t.TempDir()+"/crds.yaml", text.String())}, chart.Renderer{}, nil)
	check(t, err)
	snapshot, _, err := schema.Builtin("1.34")
	check(t, err)
	return Options{Schema: schema.Shared(snapshot, crds)}
}
