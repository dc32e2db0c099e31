// Package oauth signs a person in to an OAuth 2 provider and renews that login,
// for the sources that are built on one.
package oauth

import (
	"context"
	"net/http"
	"net/url"

	"golang.org/x/oauth2"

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
	// NoPKCE leaves it out of the code flow, and DevicePKCE adds it to the device flow.
	NoPKCE, DevicePKCE bool
	// ListenAddresses, if set, are where the redirect URL leads.
	ListenAddresses []string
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

// SignInHint is the fix for a login that takes a person.
const SignInHint = "run `kube-cred login` with this target"

// NeedsSignIn is the error of a step that has neither a person nor a refresh token.
func NeedsSignIn(service string) error {
	return fault.New(fault.LoginRequired, "you are not logged in to "+service, SignInHint).Of(fault.InteractiveLogin)
}

// Renewable marks a person's login as lasting by its refresh token, or as
// unrepeatable if it has none.
func Renewable(login sources.Login, refreshToken string) sources.Login {
	login.Renewal, login.Unrepeatable = refreshToken, refreshToken == ""
	return login
}
