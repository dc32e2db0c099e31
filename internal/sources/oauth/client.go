// Package oauth signs a person in to an OAuth 2 provider and renews that login,
// for the sources that are built on one.
package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Client is an application at a provider.
type Client struct {
	oauth2.Config
	// Service names the provider in errors.
	Service string
	HTTP    *http.Client
	// CAHint says how to trust a private CA.
	CAHint string
	// Parameters are added to the request that starts a login.
	Parameters url.Values
}

// Context makes the libraries send through the client, with the retries that are safe.
func (c *Client) Context(ctx context.Context, safety remote.Safety) context.Context {
	return context.WithValue(ctx, oauth2.HTTPClient, &http.Client{Transport: remote.Retrying(c.HTTP, safety), CheckRedirect: remote.RefuseRedirect})
}

func (c *Client) options(more ...oauth2.AuthCodeOption) []oauth2.AuthCodeOption {
	for name := range c.Parameters {
		more = append(more, oauth2.SetAuthURLParam(name, c.Parameters.Get(name)))
	}
	return more
}

// Refresh spends a refresh token. The answer has its successor, or else the
// same one. scopes are for a provider that serves several audiences with one.
func (c *Client) Refresh(ctx context.Context, refreshToken string, scopes ...string) (*oauth2.Token, error) {
	// Of the library's grants, only this one takes parameters and lets its type be replaced.
	request := clientcredentials.Config{
		ClientID: c.ClientID, ClientSecret: c.ClientSecret, TokenURL: c.Endpoint.TokenURL, AuthStyle: c.Endpoint.AuthStyle, Scopes: scopes,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {refreshToken}},
	}
	token, err := request.Token(c.Context(ctx, remote.Once))
	if err == nil {
		return token, nil
	}
	failure := c.Failure(err, "renew the login", refreshToken)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && !fault.IsOutage(failure) && endsLogin(refused) {
		return nil, fault.New(fault.LoginRequired, failure.Message, SignInHint).Of(fault.EndedLogin)
	}
	return nil, failure
}

// endsLogin also knows Dex's way of saying so.
func endsLogin(refused *oauth2.RetrieveError) bool {
	return slices.Contains([]string{"invalid_grant", "interaction_required", "login_required"}, refused.ErrorCode) ||
		refused.ErrorCode == "invalid_request" && strings.Contains(strings.ToLower(refused.ErrorDescription), "refresh token")
}

// SignInHint is the fix for a login that takes a person.
const SignInHint = "run `kube-cred login` with this target"

// NeedsSignIn is the error of a step that has neither a person nor a refresh token.
func NeedsSignIn(service string) error {
	return fault.New(fault.LoginRequired, "you are not logged in to "+service, SignInHint).Of(fault.Person)
}

// Renewable marks a person's login as lasting by its refresh token, or as
// unrepeatable if it has none.
func Renewable(login sources.Login, refreshToken string) sources.Login {
	login.Renewal, login.Unrepeatable = refreshToken, refreshToken == ""
	return login
}
