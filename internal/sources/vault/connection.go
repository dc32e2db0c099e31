package vault

import (
	"context"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/hashicorp/go-retryablehttp"
	"github.com/hashicorp/vault/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const maxReply = 4 << 20

// connection is Vault's own client, set up for one caller.
type connection struct {
	// requestID is that of the latest successful reply.
	requestID string
	*server
	client *api.Client
	close  func()
	token  string
	// counted says that each request may spend one of the token's uses.
	counted bool
	// hidden are the other secrets in use, to be cut from Vault's messages.
	hidden []string
}

// connect returns a connection with no token. Close it after the step.
//
// The library reads VAULT_* from this process, which has only those of
// [server.libraryEnv]. All that decides who is asked, and as whom, is set here.
func (a *access) connect(c *caller.Caller) (*connection, error) {
	s, err := a.server(c)
	if err != nil {
		return nil, err
	}
	config := api.DefaultConfig()
	if config.Error != nil {
		return nil, usage("a setting of Vault's client is malformed", "check "+s.env.prefix+strings.Join(libraryVariables, ", "+s.env.prefix))
	}
	config.Address, config.AgentAddress, config.DisableRedirects = s.address.String(), "", s.noRedirects
	config.MinRetryWait, config.MaxRetryWait, config.Backoff = remote.FirstPause, remote.MaxPause, retryablehttp.DefaultBackoff
	transport := config.HttpClient.Transport.(*http.Transport)
	if err := s.trust.configure(config, transport.TLSClientConfig); err != nil {
		return nil, err
	}
	switch {
	case s.address.Scheme == "unix":
		transport.Proxy = nil
	case s.proxy != nil:
		transport.Proxy = http.ProxyURL(s.proxy)
	}
	client, err := api.NewClient(config)
	if err != nil {
		return nil, fault.Wrap(fault.Other, err, "cannot set up Vault's client", "")
	}
	config.HttpClient.Transport = bounded(remote.Whole(transport))
	headers := s.headers.Clone()
	headers.Set("User-Agent", "kube-cred")
	headers.Set(api.RequestHeaderName, "true")
	client.SetHeaders(headers)
	client.SetNamespace(s.namespace)
	client.SetWrappingLookupFunc(func(string, string) string { return "" })
	return &connection{server: s, client: client, close: transport.CloseIdleConnections}, nil
}

// bounded cuts replies a byte past maxReply, since the library reads errors whole.
func bounded(next http.RoundTripper) remote.RoundTripper {
	return func(req *http.Request) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil {
			resp.Body = struct {
				io.Reader
				io.Closer
			}{io.LimitReader(resp.Body, maxReply+1), resp.Body}
		}
		return resp, err
	}
}

// as returns the connection with another token.
func (v *connection) as(token string) *connection {
	other := *v
	other.token = token
	return &other
}

func (v *connection) hide(secrets ...string) { v.hidden = append(v.hidden, secrets...) }

// read and write return a reply that is never nil. Their error is a [*refusal]
// for a failing status, and otherwise a [*fault.Error].
func (v *connection) read(ctx context.Context, path string) (*response, error) {
	return v.get(ctx, path, nil, remote.Safety(!v.counted))
}

func (v *connection) get(ctx context.Context, path string, query url.Values, safety remote.Safety) (*response, error) {
	req := v.request(http.MethodGet, path)
	maps.Copy(req.Params, query)
	r, err := v.send(ctx, req, safety)
	if err != nil {
		return nil, err
	}
	return v.parse(path, r)
}

// write is repeated only if Vault has not acted on it. Any other retry could
// leak a lease, spend a secret or count toward an AppRole's lock-out.
func write[T any](ctx context.Context, v *connection, path string, fields T) (*response, error) {
	return post(ctx, v, path, fields, remote.Once)
}

func post[T any](ctx context.Context, v *connection, path string, fields T, safety remote.Safety) (*response, error) {
	req := v.request(http.MethodPost, path)
	if err := req.SetJSONBody(fields); err != nil {
		return nil, err
	}
	r, err := v.send(ctx, req, safety)
	switch {
	case err != nil:
		return nil, err
	case r.status == http.StatusNoContent:
		return &response{}, nil
	}
	return v.parse(path, r)
}

func (v *connection) request(method, path string) *api.Request {
	v.client.SetToken(v.token)
	return v.client.NewRequest(method, "/v1/"+path)
}

type reply struct {
	status int
	body   []byte
}

func (v *connection) send(ctx context.Context, req *api.Request, safety remote.Safety) (r reply, err error) {
	v.client.SetCheckRetry(safety.CheckRetry)
	resp, err := v.client.RawRequestWithContext(ctx, req) //nolint:staticcheck // the typed calls drop num_uses, and tell no 404 from another
	if resp != nil {
		defer resp.Body.Close()
		r.status = resp.StatusCode
		r.body, err = io.ReadAll(resp.Body)
	}
	if err != nil {
		return r, remote.Unreachable("Vault at "+v.address.String(), err, caHint)
	}
	return r, nil
}
