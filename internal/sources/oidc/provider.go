package oidc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	gooidc "github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources/common/oauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	caHint      = "name its CA with --issuer-ca"
	maxDocument = 1 << 20
)

// provider is the issuer as its discovery document describes it.
type provider struct {
	oauth.Client
	verifier *gooidc.IDTokenVerifier
	// revocationURL is empty if the provider has no such endpoint.
	revocationURL string
	// addedScopes are those that the user did not name, the least needed first.
	addedScopes []string
	// guessedPKCE says that it is sent although the provider does not list it.
	guessedPKCE bool
	// lastFailure is that of a document, which the library flattens to text.
	lastFailure atomic.Pointer[fault.Error]
}

// discover takes the way of sending the secret that last worked, if one is known.
func (s *source) discover(ctx context.Context, c *caller.Caller, secretMethod string) (*provider, error) {
	p := &provider{Client: oauth.Client{Service: s.issuer, CAHint: caHint, Parameters: url.Values{}, ListenAddresses: s.listenAddresses}}
	secret, err := s.clientSecret(c)
	if err != nil {
		return nil, err
	}
	if p.HTTP, err = remote.HTTPClient(c, s.caFile, "--issuer-ca", caHint); err != nil {
		return nil, err
	}
	p.HTTP.Transport = withHeaders(p.HTTP.Transport, s.headers)
	ctx = gooidc.ClientContext(ctx, &http.Client{Transport: remote.RoundTripper(p.fetchDocument)})
	found, err := gooidc.NewProvider(ctx, s.issuer)
	var offers struct {
		Scopes     []string `json:"scopes_supported"`
		Methods    []string `json:"token_endpoint_auth_methods_supported"`
		Challenges []string `json:"code_challenge_methods_supported"`
		Revocation string   `json:"revocation_endpoint"`
	}
	if mismatch, ok := errors.AsType[*gooidc.IssuerMismatchError](err); ok && mismatch.Discovered != "" {
		return nil, fault.New(fault.Usage, fmt.Sprintf("the provider at %s calls itself %.200q", s.issuer, mismatch.Discovered), "give --issuer exactly that, with or without its last slash")
	} else if err != nil || found.Claims(&offers) != nil {
		return nil, p.failureOr(fault.New(fault.Unavailable, s.issuer+" does not answer as an OpenID Connect provider", "check --issuer, and any proxy or login page before it"))
	}
	p.Config = oauth2.Config{ClientID: s.clientID, ClientSecret: secret, Endpoint: found.Endpoint(), Scopes: s.listedScopes()}
	if address, err := url.Parse(p.Endpoint.TokenURL); err != nil || !isSafe(address) {
		return nil, fault.New(fault.Refused, s.issuer+" names a token endpoint that is not https", "correct the provider's public address")
	}
	p.revocationURL = offers.Revocation
	if secretMethod == "" && offers.Methods != nil && !slices.Contains(offers.Methods, oauth.SecretInHeader) {
		secretMethod = oauth.SecretInBody
	}
	if p.Endpoint.AuthStyle = oauth2.AuthStyleInHeader; secret == "" || secretMethod == oauth.SecretInBody {
		p.Endpoint.AuthStyle = oauth2.AuthStyleInParams
	}
	// Some providers that require PKCE list no method.
	p.NoPKCE = s.noPKCE || len(offers.Challenges) > 0 && !slices.Contains(offers.Challenges, "S256")
	p.DevicePKCE, p.guessedPKCE = !p.NoPKCE, !p.NoPKCE && len(offers.Challenges) == 0
	switch {
	case p.Scopes != nil || s.grant == grantClient && s.accessToken:
	case s.grant == grantClient:
		p.Scopes = []string{gooidc.ScopeOpenID}
	default:
		p.Scopes = slices.DeleteFunc([]string{gooidc.ScopeOpenID, "email", "profile", gooidc.ScopeOfflineAccess}, func(scope string) bool {
			return scope != gooidc.ScopeOpenID && !slices.Contains(offers.Scopes, scope)
		})
		p.addedScopes = slices.Clone(p.Scopes[1:])
		slices.Reverse(p.addedScopes)
	}
	for _, pair := range s.parameters {
		name, value, _ := strings.Cut(pair, "=")
		p.Parameters.Set(name, value)
	}
	p.verifier = found.VerifierContext(ctx, &gooidc.Config{ClientID: s.clientID, SkipExpiryCheck: true}) // verify checks the times, to name the clock
	return p, nil
}

func withHeaders(next http.RoundTripper, pairs []string) http.RoundTripper {
	return remote.RoundTripper(func(req *http.Request) (*http.Response, error) {
		req = req.Clone(req.Context())
		for _, pair := range pairs {
			name, value, _ := strings.Cut(pair, "=")
			req.Header.Set(name, value)
		}
		return next.RoundTrip(req)
	})
}

// fetchDocument keeps an error page's text away from the library, which would quote it.
func (p *provider) fetchDocument(req *http.Request) (*http.Response, error) {
	resp, err := remote.Retrying(p.HTTP, remote.Repeatable).RoundTrip(req)
	var failure *fault.Error
	switch {
	case err != nil:
		failure = remote.Unreachable(p.Service, err, caHint)
	case resp.StatusCode >= http.StatusBadRequest:
		resp.Body.Close()
		failure = fault.New(fault.Unavailable, fmt.Sprintf("%s answered %d for %s", p.Service, resp.StatusCode, req.URL.Path), "check --issuer, and any proxy or login page before it")
	default:
		resp.Body = http.MaxBytesReader(nil, resp.Body, maxDocument)
		return resp, nil
	}
	p.lastFailure.Store(failure)
	return nil, failure
}

func (p *provider) failureOr(other *fault.Error) *fault.Error {
	return cmp.Or(p.lastFailure.Load(), other)
}
