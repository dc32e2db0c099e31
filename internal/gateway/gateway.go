// Package gateway is a loopback proxy to a Kubernetes API server that may not
// exist yet. It adds the real credential, and until the server is there it
// answers the schema questions that Terraform asks while it plans.
package gateway

import (
	"cmp"
	"net/http"
	"net/http/httputil"
	"slices"
	"strings"
	"sync"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Options describe one target's gateway.
type Options struct {
	// Label names the target in messages.
	Label string
	// Access asks the daemon for the credential and endpoint. If the request holds
	// a credential, a daemon that is away is not worth waiting for.
	Access func(api.AccessRequest) (api.Access, error)
	// StillHas says, without the daemon, whether an earlier answer is still the caller's identity.
	StillHas func(api.Access) bool
	// Schema may be nil.
	Schema *schema.Schema
	// Found is where the cluster was when the run began, and Absence why there was none.
	Found   kube.Endpoint
	Absence error
	// KeepsCluster refuses to follow the target to another cluster, once one has answered.
	KeepsCluster bool
	// First is that cluster, if it answered the same client through an earlier
	// gateway. Otherwise Answered, if set, hears of it.
	First    kube.Endpoint
	Answered func(kube.Endpoint)
	// Network is shared by the gateways of one process. It may be nil.
	Network *Network
	// Caller, if set, has the proxy and CA variables that apply in place of this process's.
	Caller *caller.Caller
	// Tell shows a line to the user at once.
	Tell func(message string)
	// Refused, if set, hears each cause of a refusal once, and of a failure that is only likely.
	Refused func(*fault.Error)
	// Unread, if set, hears why the helm provider could not read a release, before the provider does.
	Unread func(*fault.Error)
}

// Gateway is an [http.Handler] for the requests of one target. Whoever serves it
// must authenticate them first.
type Gateway struct {
	http.Handler

	label     string
	schema    *schema.Schema
	upstream  *upstream
	refusals  refusals
	releases  releaseWatch
	manifests manifestWatch
	// compared is done once the declared CRDs were held against the installed ones.
	compared sync.Once
}

// New returns a gateway, to be closed after use.
func New(opts Options) *Gateway {
	g := &Gateway{
		label: opts.Label, schema: cmp.Or(opts.Schema, &schema.Schema{}), upstream: newUpstream(opts),
		refusals: refusals{report: opts.Refused}, releases: releaseWatch{tell: opts.Tell, report: opts.Unread}, manifests: manifestWatch{suspect: opts.Refused},
	}
	g.Handler = g.proxy()
	return g
}

// Forget drops the credential that it holds for an outage.
func (g *Gateway) Forget() { g.upstream.locator.forget() }

// Close ends its idle connections to the cluster.
func (g *Gateway) Close() { g.upstream.locator.close() }

func (g *Gateway) proxy() http.Handler {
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
		ErrorLog:     silent,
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
