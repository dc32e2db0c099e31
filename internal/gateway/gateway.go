// Package gateway is a loopback proxy to a Kubernetes API server that may not
// exist yet. It adds the real credential, and until the server is there it
// answers the schema questions that Terraform asks while it plans.
package gateway

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// Options describe one target's gateway.
type Options struct {
	// Label names the target in messages.
	Label string
	// Access asks the daemon. canDoWithout says that the gateway still holds a
	// valid credential, so a daemon that is away is not worth waiting for.
	Access func(req api.AccessRequest, canDoWithout bool) (api.Access, error)
	// Pin is the schema, before and after the cluster appears. It may be nil.
	Pin *schema.Snapshot
	// CRDs win over those of the pin and of the cluster.
	CRDs schema.CRDs
	// Namespace is the default one of the gateway's context.
	Namespace string
	// Absent says that the cluster was not there when the run began.
	Absent bool
	// Tell shows a line to the user at once.
	Tell func(message string)
}

// Gateway serves from [Start] until [Gateway.Close].
type Gateway struct {
	// Endpoint and Token are what a kubeconfig needs to use it.
	Endpoint kube.Endpoint
	Token    string

	label    string
	pin      *schema.Snapshot
	crds     schema.CRDs
	declared []schema.Kind
	upstream *upstream
	refusals refusals
	releases releaseWatch
	server   *http.Server
	// hangUp ends every request, upgraded ones included.
	hangUp context.CancelFunc
	served chan struct{}
}

// Start listens on a port of the loopback interface.
func Start(opts Options) (*Gateway, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fault.Wrap(fault.Other, err, "the gateway cannot listen", "check that the loopback interface is up")
	}
	g, err := serve(opts, listener, (&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	if err != nil {
		listener.Close()
	}
	return g, err
}

func serve(opts Options, listener net.Listener, dial dialFunc) (*Gateway, error) {
	ca, certificate, err := newCertificate()
	if err != nil {
		return nil, err
	}
	g := &Gateway{
		Endpoint: kube.Endpoint{Server: "https://" + listener.Addr().String(), CA: ca, Namespace: opts.Namespace}, Token: rand.Text() + rand.Text(),
		label: opts.Label, pin: opts.Pin, crds: opts.CRDs, upstream: newUpstream(opts, dial),
		releases: releaseWatch{tell: opts.Tell}, served: make(chan struct{}),
	}
	if g.pin != nil {
		g.crds = g.crds.Over(g.pin.CRDs)
	}
	g.declared = g.crds.Kinds()

	// The terminal is the command's, and each failure reaches its client anyway.
	silent := slog.NewLogLogger(slog.DiscardHandler, slog.LevelError)
	lifetime, hangUp := context.WithCancel(context.Background())
	g.hangUp = hangUp
	// No timeout follows the headers: a watch may be silent for hours.
	g.server = &http.Server{
		Handler: g.authenticated(g.proxy(silent)), ErrorLog: silent, ReadHeaderTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return lifetime }, DisableGeneralOptionsHandler: true,
	}
	go func() {
		defer close(g.served)
		_ = g.server.Serve(tls.NewListener(listener, &tls.Config{Certificates: []tls.Certificate{certificate}})) // until Close
	}()
	return g, nil
}

// Close ends every connection.
func (g *Gateway) Close() {
	g.hangUp()
	_ = g.server.Close()
	<-g.served
	g.upstream.locator.close()
}

func (g *Gateway) authenticated(next http.Handler) http.Handler {
	want := []byte("Bearer " + g.Token)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), want) != 1 {
			writeStatus(w, http.StatusUnauthorized, fault.New(fault.Refused, "the gateway takes only the token of its own run", "use the kubeconfig that KUBECONFIG names, with no other token or exec block"))
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (g *Gateway) proxy(errorLog *log.Logger) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			dropToken(r.Out.Header)
		},
		Transport: remote.RoundTripper(g.route),
		ModifyResponse: func(resp *http.Response) error {
			g.releases.observe(resp.Request, resp.StatusCode)
			return nil
		},
		ErrorHandler: g.refuse,
		ErrorLog:     errorLog,
	}
}

// dropToken removes both of the places where a Kubernetes client puts one.
func dropToken(header http.Header) {
	const protocols = "Sec-Websocket-Protocol"
	header.Del("Authorization")
	offered := strings.Join(header[protocols], ",")
	if isToken := func(s string) bool { return strings.Contains(s, "base64url.bearer.authorization.k8s.io.") }; isToken(offered) {
		header.Set(protocols, strings.TrimSpace(strings.Join(slices.DeleteFunc(strings.Split(offered, ","), isToken), ",")))
	}
}
