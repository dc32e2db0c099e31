package vault

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/hashicorp/vault/api"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
)

const (
	maxReply = 4 << 20
	// A standby answers 412, having done nothing, until a new token reaches it.
	standbyRetries = 4
	standbyWait    = 250 * time.Millisecond
)

// client sends requests to one Vault. It stands in for [api.Client], which
// reads VAULT_* from the process whatever it is told, and so would mix them
// with BAO_* and with the target's settings.
type client struct {
	*server
	transport *http.Transport
	token     string
	// hidden are the other secrets in use, to be cut from Vault's messages.
	hidden []string
}

// connect returns a client with no token. Close it after the step.
func (a *access) connect(c *caller.Caller) (*client, error) {
	s, err := a.server(c)
	if err != nil {
		return nil, err
	}
	config, err := s.trust.config()
	if err != nil {
		return nil, err
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: config, ForceAttemptHTTP2: true}
	switch {
	case s.address.Scheme == "unix":
		transport.Proxy = nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", s.address.Path)
		}
	case s.proxy != nil:
		transport.Proxy = http.ProxyURL(s.proxy)
	}
	return &client{server: s, transport: transport}, nil
}

func (v *client) close() { v.transport.CloseIdleConnections() }

// as returns the client with another token.
func (v *client) as(token string) *client {
	other := *v
	other.token = token
	return &other
}

func (v *client) hide(secrets ...string) { v.hidden = append(v.hidden, secrets...) }

// read and write return a reply that is never nil. Their error is a [*refusal]
// if Vault answered with one, and otherwise a [*fault.Error].
func (v *client) read(ctx context.Context, path string, query url.Values) (*response, error) {
	return v.exchange(ctx, http.MethodGet, path, query, nil)
}

func write[T any](ctx context.Context, v *client, path string, fields T) (*response, error) {
	body, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	return v.exchange(ctx, http.MethodPost, path, nil, body)
}

// exchange repeats a request only when Vault says that it did not act on it.
// Any other retry could leak a lease or count toward an AppRole's lock-out.
func (v *client) exchange(ctx context.Context, method, path string, query url.Values, body []byte) (*response, error) {
	target := *v.address
	if target.Scheme == "unix" {
		target = url.URL{Scheme: "http", Host: "localhost"}
	}
	target.Path, target.RawQuery = target.Path+"/v1/"+path, query.Encode()
	for retries, mayRedirect := 0, !v.noRedirects; ; {
		r, err := v.send(ctx, method, &target, body)
		if err != nil {
			return nil, remote.Unreachable("Vault at "+v.address.String(), err, caHint)
		}
		switch {
		case r.status == http.StatusPreconditionFailed && retries < standbyRetries:
			retries++
			select {
			case <-time.After(standbyWait):
			case <-ctx.Done():
			}
		case r.location != nil && mayRedirect && (r.location.Scheme == "https" || target.Scheme == "http"):
			target, mayRedirect = *r.location, false // a standby names the active node
		default:
			return v.parse(path, r)
		}
	}
}

type reply struct {
	status   int
	location *url.URL
	body     []byte
}

func (v *client) send(ctx context.Context, method string, target *url.URL, body []byte) (reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, target.String(), bytes.NewReader(body))
	if err != nil {
		return reply{}, err
	}
	req.Header = v.headers.Clone()
	req.Header.Set("User-Agent", "kube-cred")
	req.Header.Set(api.RequestHeaderName, "true")
	if v.token != "" {
		req.Header.Set(api.AuthHeaderName, v.token)
	}
	if v.namespace != "" {
		req.Header.Set(api.NamespaceHeaderName, v.namespace)
	}
	resp, err := v.transport.RoundTrip(req)
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	r := reply{status: resp.StatusCode}
	if isRedirect(r.status) {
		r.location, _ = resp.Location() // without one, it is not followed
	}
	r.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply+1))
	return r, err
}

func isRedirect(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusBadRequest
}

func (v *client) parse(path string, r reply) (*response, error) {
	switch {
	case len(r.body) > maxReply:
		return nil, fault.New(fault.Other, fmt.Sprintf("Vault's reply for %s is larger than %d MiB", path, maxReply>>20), "keep the credential in a secret of its own")
	case isRedirect(r.status):
		return nil, fault.New(fault.Unavailable, fmt.Sprintf("Vault at %s redirected the request for %s", v.address, path),
			"give the active node's address: one redirect is followed, unless that is disabled, and never from HTTPS to HTTP")
	case r.status == http.StatusBadRequest && bytes.HasPrefix(r.body, []byte("Client sent an HTTP request to an HTTPS server")):
		return nil, usage(fmt.Sprintf("Vault at %s serves only HTTPS", v.address), "start its address with https://")
	case r.status >= http.StatusBadRequest:
		return nil, v.newRefusal(path, r)
	case r.status == http.StatusNoContent:
		return &response{}, nil
	}
	secret, decoder := &response{}, json.NewDecoder(bytes.NewReader(r.body))
	decoder.UseNumber()
	if decoder.Decode(secret) != nil {
		return nil, fault.New(fault.Unavailable, fmt.Sprintf("the reply from %s is not Vault's", v.address), "check the address, and any proxy or sign-in page before it")
	}
	if secret.WrapInfo != nil {
		return nil, fault.New(fault.Refused, "Vault wrapped its reply for "+path, "remove the X-Vault-Wrap-TTL header that a proxy adds")
	}
	return secret, nil
}
