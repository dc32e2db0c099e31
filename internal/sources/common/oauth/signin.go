package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/url"

	"golang.org/x/oauth2"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
)

// Browser runs the authorization code flow. It takes the first of the redirect
// addresses whose port is free. nonce is what the ID token must hold.
func (c *Client) Browser(ctx context.Context, person sources.Person, redirects ...string) (token *oauth2.Token, nonce string, err error) {
	var redirect *browser.Redirect
	var address string
	if len(c.ListenAddresses) > 0 {
		redirect, address, err = browser.ListenBehind(cmp.Or(redirects...), c.ListenAddresses...)
	} else {
		redirect, address, err = browser.ListenAt(redirects...)
	}
	if err != nil {
		return nil, "", err
	}
	defer redirect.Close()
	return c.codeFlow(ctx, person, address, redirect.Await)
}

// Keyboard is [Client.Browser] for a page that shows the code, which the person types.
func (c *Client) Keyboard(ctx context.Context, person sources.Person, redirect string) (token *oauth2.Token, nonce string, err error) {
	return c.codeFlow(ctx, person, redirect, browser.AskForCode)
}

type awaitFunc func(ctx context.Context, person sources.Person, page, state string) (url.Values, error)

func (c *Client) codeFlow(ctx context.Context, person sources.Person, redirect string, await awaitFunc) (token *oauth2.Token, nonce string, err error) {
	c.RedirectURL, nonce = redirect, rand.Text()
	state, proof := rand.Text(), newPKCE(!c.NoPKCE)
	form, err := await(ctx, person, c.AuthCodeURL(state, c.options(append(proof.challenge, oauth2.AccessTypeOffline, oauth2.SetAuthURLParam("nonce", nonce))...)...), state)
	if err != nil {
		return nil, "", err
	}
	token, err = c.eitherWay(anyRefusal, func() (*oauth2.Token, error) {
		return c.Exchange(c.Context(ctx, remote.Once), form.Get("code"), proof.answer...)
	})
	return token, nonce, c.denial(err, "sign you in", form.Get("code"), proof.verifier)
}

// pkce has the options for the first and last request of a login, or none.
type pkce struct {
	verifier          string
	challenge, answer []oauth2.AuthCodeOption
}

func newPKCE(used bool) pkce {
	if !used {
		return pkce{}
	}
	verifier := oauth2.GenerateVerifier()
	return pkce{verifier, []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}, []oauth2.AuthCodeOption{oauth2.VerifierOption(verifier)}}
}

// Device runs the device code flow, for which the browser may be on any machine.
func (c *Client) Device(ctx context.Context, person sources.Person) (*oauth2.Token, error) {
	if c.Endpoint.DeviceAuthURL == "" {
		return nil, fault.New(fault.Usage, c.Service+" does not offer the device grant", "log in with a browser instead")
	}
	proof := newPKCE(c.DevicePKCE)
	code, err := c.startDevice(ctx, proof)
	if err != nil {
		return nil, c.denial(err, "start a login")
	}
	if err := (browser.DeviceCode{Page: cmp.Or(code.VerificationURIComplete, code.VerificationURI), Code: code.UserCode}).Show(ctx, person); err != nil {
		return nil, err
	}
	token, err := c.eitherWay(blamesClient, func() (*oauth2.Token, error) {
		return c.DeviceAccessToken(c.Context(ctx, remote.Repeatable), code, proof.answer...)
	})
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return nil, fault.New(fault.LoginRequired, "the code was not confirmed in time", "try again")
	}
	return token, c.denial(err, "sign you in", code.DeviceCode, proof.verifier)
}

// startDevice adds the secret, which the library sends only for the token. The body
// comes first, since Dex takes it from there alone and misses it only later.
func (c *Client) startDevice(ctx context.Context, proof pkce) (*oauth2.DeviceAuthResponse, error) {
	options := c.options(proof.challenge...)
	if c.ClientSecret == "" {
		return c.DeviceAuth(c.Context(ctx, remote.Repeatable), options...)
	}
	code, err := c.DeviceAuth(c.Context(ctx, remote.Repeatable), append(options, oauth2.SetAuthURLParam("client_secret", c.ClientSecret))...)
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && blamesClient(refused) {
		return c.DeviceAuth(c.withSecretInHeader().Context(ctx, remote.Repeatable), options...)
	}
	return code, err
}

// Password sends a wrong one only once, since each try counts against the account.
func (c *Client) Password(ctx context.Context, username, password string) (*oauth2.Token, error) {
	token, err := c.eitherWay(blamesClient, func() (*oauth2.Token, error) {
		return c.PasswordCredentialsToken(c.Context(ctx, remote.Once), username, password)
	})
	return token, c.denial(err, "sign you in", password)
}

// denial is [Client.Failure] as a [browser.Denial], if the provider answered.
func (c *Client) denial(err error, action string, sent ...string) error {
	if refused, answered := errors.AsType[*oauth2.RetrieveError](err); answered {
		return &browser.Denial{Code: refused.ErrorCode, Description: refused.ErrorDescription, Err: c.Failure(err, action, sent...)}
	} else if err != nil {
		return c.Failure(err, action, sent...)
	}
	return nil
}
