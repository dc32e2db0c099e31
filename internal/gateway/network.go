package gateway

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/transport"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Network is how gateways reach clusters. Those that share one share their
// connections, clusters' schemas, and each identity's wait for access to a new cluster.
type Network struct {
	dial *transport.DialHolder

	mu sync.Mutex
	// firstRefused is by cluster and identity.
	firstRefused map[[2]string]time.Time
	// kept is by server, CA and path.
	kept map[string]*keptDocument
}

// NewNetwork returns one that uses this machine's.
func NewNetwork() *Network {
	return newNetwork((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
}

func newNetwork(dial func(ctx context.Context, network, address string) (net.Conn, error)) *Network {
	return &Network{dial: &transport.DialHolder{Dial: dial}, firstRefused: map[[2]string]time.Time{}, kept: map[string]*keptDocument{}}
}

// asCaller makes a connection use the proxy and the roots that the caller's own would.
func asCaller(c *caller.Caller, config *transport.Config, server *url.URL) error {
	if roots := c.Getenv("SSL_CERT_FILE"); len(config.TLS.CAData) == 0 && roots != "" {
		config.TLS.CAData, _ = c.ReadFile(roots) // Go too goes on without it
	}
	if config.Proxy != nil {
		return nil
	}
	settings := httpproxy.Config{HTTPSProxy: cmp.Or(c.Getenv("HTTPS_PROXY"), c.Getenv("https_proxy")), NoProxy: cmp.Or(c.Getenv("NO_PROXY"), c.Getenv("no_proxy"))}
	proxy, err := settings.ProxyFunc()(server)
	if err != nil {
		return fault.New(fault.Usage, "HTTPS_PROXY is not a URL", "write it like http://proxy.example.com:3128")
	}
	if proxy != nil {
		config.Proxy = http.ProxyURL(proxy)
	}
	return nil
}
