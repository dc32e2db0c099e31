// Package remote is how kube-cred calls another service over HTTP, and what it
// makes of a failure.
package remote

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

// SystemCAHint is for a service that has no CA setting. Go reads SSL_CERT_FILE only on Linux.
const SystemCAHint = "add its CA to the system's trust store (the keychain on macOS); on Linux, SSL_CERT_FILE may name a bundle instead"

// HTTPClient trusts the CAs in caFile, if that is set, in place of the system's.
// caName and caHint go into its errors. It takes its proxy from the process, so
// it is not for a step that runs in the daemon.
func HTTPClient(c *caller.Caller, caFile, caName, caHint string) (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	if caFile != "" {
		text, err := c.ReadFile(caFile)
		if err != nil {
			return nil, fault.Wrap(fault.Usage, err, "cannot read "+caName, caHint)
		}
		bundle, _ := pemtext.CA(string(text))
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(bundle)) {
			return nil, fault.New(fault.Usage, caName+", "+caFile+", holds no certificate: "+pemtext.Problem(string(text)), caHint)
		}
	}
	return &http.Client{Transport: Whole(transport), CheckRedirect: RefuseRedirect}, nil
}

// RefuseRedirect keeps tokens from following a redirect to another host.
func RefuseRedirect(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

// RoundTripper is a function as an [http.RoundTripper].
type RoundTripper func(*http.Request) (*http.Response, error)

// RoundTrip calls the function.
func (f RoundTripper) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }
