package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"

	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/browser"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Browser runs the authorization code flow with PKCE. It takes the first of the
// redirect addresses whose port is free. nonce is what the ID token must hold.
func (c *Client) Browser(ctx context.Context, person sources.Person, redirects ...string) (token *oauth2.Token, nonce string, err error) {
	redirect, address, err := browser.ListenAt(redirects...)
	if err != nil {
		return nil, "", err
	}
	defer redirect.Close()
	config, state, verifier := c.Config, rand.Text(), oauth2.GenerateVerifier()
	config.RedirectURL, nonce = address, rand.Text()
	page := config.AuthCodeURL(state, c.options(oauth2.AccessTypeOffline, oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("nonce", nonce))...)
	form, err := redirect.Await(ctx, person, page, state)
	if err != nil {
		return nil, "", err
	}
	if token, err = config.Exchange(c.Context(ctx, remote.Once), form.Get("code"), oauth2.VerifierOption(verifier)); err != nil {
		return nil, "", c.Failure(err, "sign you in", form.Get("code"), verifier)
	}
	return token, nonce, nil
}

// Device runs the device code flow, for which the browser may be on any machine.
func (c *Client) Device(ctx context.Context, person sources.Person) (*oauth2.Token, error) {
	if c.Endpoint.DeviceAuthURL == "" {
		return nil, fault.New(fault.Usage, c.Service+" does not offer the device grant", "log in with a browser instead")
	}
	options := c.options()
	if c.ClientSecret != "" { // which the library sends only for the token
		options = append(options, oauth2.SetAuthURLParam("client_secret", c.ClientSecret))
	}
	ctx = c.Context(ctx, remote.Repeatable)
	code, err := c.DeviceAuth(ctx, options...)
	if err != nil {
		return nil, c.Failure(err, "start a login")
	}
	if err := (browser.DeviceCode{Page: cmp.Or(code.VerificationURIComplete, code.VerificationURI), Code: code.UserCode}).Show(ctx, person); err != nil {
		return nil, err
	}
	token, err := c.DeviceAccessToken(ctx, code)
	switch {
	case errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled):
		return nil, fault.New(fault.LoginRequired, "the code was not confirmed in time", "try again")
	case err != nil:
		return nil, c.Failure(err, "sign you in", code.DeviceCode)
	}
	return token, nil
}
