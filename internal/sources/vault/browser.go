package vault

import (
	"context"
	"crypto/rand"
	"net/url"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
)

// These are the vault command's, so roles and identity providers already allow them.
const (
	callbackPort = 8250
	callbackPath = "/oidc/callback"
	redirectURI  = "http://localhost:8250" + callbackPath
)

// logInWithBrowser runs the OIDC authorization code flow. The token stays with
// the daemon and is never written to ~/.vault-token.
func (a *access) logInWithBrowser(ctx context.Context, v *connection, person sources.Person) (session, error) {
	if person == nil {
		return session{}, fault.New(fault.LoginRequired, "Vault's OIDC login needs a person with a browser", a.lastLoginHint()).Of(fault.InteractiveLogin)
	}
	redirect, err := browser.Listen(callbackPort, callbackPath)
	if err != nil {
		return session{}, err
	}
	defer redirect.Close()

	nonce := rand.Text() // ties the callback to this process
	address, err := a.authURL(ctx, v, nonce)
	if err != nil {
		return session{}, err
	}
	form, err := redirect.Await(ctx, person, address.String(), address.Query().Get("state"))
	if err != nil {
		return session{}, err
	}
	return a.redeem(ctx, v, form, nonce)
}

func (a *access) authURL(ctx context.Context, v *connection, nonce string) (*url.URL, error) {
	secret, err := write(ctx, v, a.mount()+"/oidc/auth_url", struct {
		Role        string `json:"role,omitempty"`
		RedirectURI string `json:"redirect_uri"`
		ClientNonce string `json:"client_nonce"`
	}{a.authRole, redirectURI, nonce})
	if err != nil {
		return nil, a.loginFailure(err)
	}
	address, err := url.Parse(secret.text("auth_url"))
	if err != nil || address.Scheme != "https" && address.Scheme != "http" {
		return nil, fault.New(fault.Refused, "Vault gave no login page for "+a.subject(), "add "+redirectURI+" to the role's allowed_redirect_uris")
	}
	return address, nil
}

func (a *access) redeem(ctx context.Context, v *connection, form url.Values, nonce string) (session, error) {
	code, idToken := form.Get("code"), form.Get("id_token")
	v.hide(code, idToken)
	path := a.mount() + "/oidc/callback"
	if idToken != "" {
		// A mount that takes an ID token must be handed it first. It answers with
		// a page, and any failure shows in the next request.
		_, _ = write(ctx, v, path, struct {
			State   string `json:"state"`
			Code    string `json:"code"`
			IDToken string `json:"id_token"`
		}{form.Get("state"), code, idToken})
	}
	start := time.Now()
	secret, err := v.get(ctx, path, url.Values{"state": {form.Get("state")}, "code": {code}, "client_nonce": {nonce}}, remote.Once)
	if err != nil {
		return session{}, a.loginFailure(err)
	}
	s, err := a.newSession(start, secret.Auth)
	s.Unrepeatable, s.Last = true, true
	return s, err
}
