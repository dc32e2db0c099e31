package vault

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// These are the vault command's, so roles and identity providers already allow them.
const (
	callbackAddress = "127.0.0.1:8250"
	callbackPath    = "/oidc/callback"
	redirectURI     = "http://localhost:8250" + callbackPath
)

// logInWithBrowser runs the OIDC authorization code flow. The token stays with
// the daemon and is never written to ~/.vault-token.
func (a *access) logInWithBrowser(ctx context.Context, v *connection, person sources.Person) (session, error) {
	if person == nil {
		return session{}, fault.New(fault.LoginRequired, "Vault's OIDC login needs a person with a browser", a.lastLoginHint()).Of(fault.Person)
	}
	listener, err := net.Listen("tcp", callbackAddress)
	if err != nil {
		return session{}, fault.Wrap(fault.Other, err, "cannot wait for the browser", "finish or stop the other login that is using port 8250")
	}
	defer listener.Close()

	nonce := rand.Text() // ties the callback to this process
	address, err := a.authURL(ctx, v, nonce)
	if err != nil {
		return session{}, err
	}
	state := address.Query().Get("state")
	callbacks := make(chan url.Values, 1)
	server := &http.Server{Handler: callbackHandler(state, callbacks), ReadHeaderTimeout: 10 * time.Second}
	go func() { _ = server.Serve(listener) }() // ends with Close
	defer server.Close()
	if err := person.Visit(ctx, address.String()); err != nil {
		return session{}, err
	}
	select {
	case <-ctx.Done():
		return session{}, fault.New(fault.LoginRequired, "the login in the browser was not finished", "try again; over SSH, forward the callback with -L 8250:localhost:8250")
	case form := <-callbacks:
		return a.redeem(ctx, v, form, nonce)
	}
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

// callbackHandler passes on the first callback that belongs to this login.
func callbackHandler(state string, callbacks chan<- url.Values) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != callbackPath || r.FormValue("state") != state {
			http.NotFound(w, r)
			return
		}
		const page = "You can close this page and go back to kube-cred.\n"
		w.Header().Set("Content-Length", fmt.Sprint(len(page)))
		fmt.Fprint(w, page)
		_ = http.NewResponseController(w).Flush() // the server closes once the callback is taken
		select {
		case callbacks <- r.Form:
		default:
		}
	}
}

func (a *access) redeem(ctx context.Context, v *connection, form url.Values, nonce string) (session, error) {
	code, idToken := form.Get("code"), form.Get("id_token")
	if code == "" && idToken == "" {
		reason := cmp.Or(form.Get("error_description"), form.Get("error"), "no authorization code")
		return session{}, fault.New(fault.Refused, fmt.Sprintf("the identity provider refused the login: %.*q", maxQuote, reason), "check that your account may use Vault's application there")
	}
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
