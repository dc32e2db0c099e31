package gateway

import (
	"cmp"
	"net/http"
	"net/http/httputil"
	"net/url"
	"strings"

	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// link reaches one endpoint with one credential. It does not change.
type link struct {
	endpoint    kube.Endpoint
	fingerprint string
	// identity outlasts a credential, if the source names one.
	identity string
	server   *url.URL
	// upgrades keeps to HTTP/1.1, as HTTP/2 cannot switch protocols.
	requests, upgrades http.RoundTripper
}

func newLink(access api.Access, network *Network, c *caller.Caller) (l *link, err error) {
	l = &link{endpoint: access.Endpoint, fingerprint: access.Credential.Fingerprint()}
	l.identity = cmp.Or(access.Credential.Subject, l.fingerprint)
	if l.server, err = kube.ServerURL(access.Endpoint.Server); err != nil {
		return nil, err
	}
	config, err := cluster.TransportConfig(access.Endpoint, access.Credential)
	if err == nil && c != nil {
		err = asCaller(c.Fresh(), config, l.server)
	}
	if err != nil {
		return nil, err
	}
	config.DialHolder, config.DisableCompression = network.dial, true
	if l.requests, err = cluster.NewTransport(config); err == nil {
		config.TLS.NextProtos = []string{"http/1.1"}
		l.upgrades, err = cluster.NewTransport(config)
	}
	if err != nil {
		return nil, err
	}
	return l, nil
}

func (l *link) serves(access api.Access) bool {
	return l.endpoint == access.Endpoint && l.fingerprint == access.Credential.Fingerprint()
}

// send takes a request that has only a path and a query, and leaves it as it is.
func (l *link) send(req *http.Request) (resp *http.Response, err error) {
	out := req.Clone(req.Context())
	(&httputil.ProxyRequest{In: req, Out: out}).SetURL(l.server)
	if req.GetBody != nil {
		if out.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	via := l.requests
	if req.Header.Get("Upgrade") != "" {
		via = l.upgrades
	}
	if resp, err = via.RoundTrip(out); err != nil {
		return nil, err
	}
	resp.Request = req
	l.keepRedirectLocal(resp.Header)
	return resp, nil
}

// keepRedirectLocal stops a client from following a redirect around the
// gateway, with the run's token.
func (l *link) keepRedirectLocal(header http.Header) {
	to, err := url.Parse(header.Get("Location"))
	if err != nil || !strings.HasPrefix(to.Path, l.server.Path+"/") || to.Host != "" && !kube.SameServer(to.Host, l.server.Host) {
		return
	}
	to.Scheme, to.Host, to.Path, to.RawPath = "", "", strings.TrimPrefix(to.Path, l.server.Path), strings.TrimPrefix(to.RawPath, l.server.Path)
	header.Set("Location", to.String())
}

// closeIdle leaves running streams alone.
func (l *link) closeIdle() {
	utilnet.CloseIdleConnectionsFor(l.requests)
	utilnet.CloseIdleConnectionsFor(l.upgrades)
}
