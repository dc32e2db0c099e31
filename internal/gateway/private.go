package gateway

import (
	"crypto/rand"
	"crypto/subtle"
	"net"
	"net/http"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/kube"
)

// Private is a gateway with a port, a CA and a token of its own, for one command.
type Private struct {
	*Gateway
	// Endpoint and Token are what a kubeconfig needs to use it.
	Endpoint kube.Endpoint
	Token    string

	server *Server
}

// Start listens on a free port of the loopback interface, until [Private.Close].
func Start(opts Options) (*Private, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, fault.Wrap(fault.Other, err, "the gateway cannot listen", "check that the loopback interface is up")
	}
	p, err := serve(opts, listener)
	if err != nil {
		listener.Close()
	}
	return p, err
}

func serve(opts Options, listener net.Listener) (*Private, error) {
	identity, err := pki.NewServer()
	if err != nil {
		return nil, err
	}
	p := &Private{
		Gateway: New(opts), Token: rand.Text() + rand.Text(),
		Endpoint: kube.Endpoint{Server: "https://" + listener.Addr().String(), CA: identity.OwnCA(), Namespace: opts.Found.Namespace},
	}
	p.server = Serve(listener, identity.Config(), http.HandlerFunc(p.authenticate), silent)
	return p, nil
}

// Close ends every connection.
func (p *Private) Close() {
	p.server.Close()
	p.Gateway.Close()
}

func (p *Private) authenticate(w http.ResponseWriter, r *http.Request) {
	if subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+p.Token)) != 1 {
		WriteStatus(w, http.StatusUnauthorized, fault.New(fault.Refused, "the gateway takes only the token of its own run", "use the kubeconfig that KUBECONFIG names, with no other token or exec block"))
		return
	}
	p.ServeHTTP(w, r)
}
