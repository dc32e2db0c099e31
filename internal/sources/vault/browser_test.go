package vault_test

import (
	"context"
	"crypto/rand"
	"crypto/rsa"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// visitor is a person who does this with the login page.
func visitor(visits func(page string) error) sources.Person { return testbed.Person{Visits: visits} }

func TestBrowserLogin(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	browser := v.EnableBrowserLogin(t, reader)
	sh := newShell(t, "VAULT_ADDR="+v.Addr)
	tg := sh.target(readStored + " --auth oidc")
	// returning approves the login, and then opens each edit of the callback.
	returning := func(edits ...*strings.Replacer) sources.LoginRequest {
		return sources.LoginRequest{Person: visitor(func(page string) error {
			callback, err := browser.Approve(page)
			noError(t, err)
			for i, edit := range edits {
				status, err := browser.Open(edit.Replace(callback))
				noError(t, err)
				if last := i == len(edits)-1; last != (status == http.StatusOK) {
					t.Errorf("callback %d got %d", i, status)
				}
			}
			return nil
		})}
	}

	tg.fails(fault.LoginRequired, "kube-cred login")
	login, err := tg.login(returning(strings.NewReplacer("state=", "state=stale"), strings.NewReplacer()))
	noError(t, err)
	tg.mustIssue(login)
	if id := tg.identity(); !id.InteractiveLogin || !login.Unrepeatable || len(id.Logins[0].Secrets()) != 0 {
		t.Error("the login must need a person, be unrepeatable and stay in memory")
	}
	if files, _ := os.ReadDir(sh.home); len(files) != 0 {
		t.Errorf("the login wrote %v", files)
	}

	renewed := tg.mustLogin(&login)
	wantLife(t, renewed.Expires, time.Hour)
	if !renewed.Unrepeatable || !renewed.Expires.After(login.Expires) {
		t.Error("the login was not renewed unaided")
	}
	v.Write(t, "auth/token/revoke", fields{"token": tokenOf(t, login)})
	_, err = tg.login(sources.LoginRequest{Previous: &renewed})
	wantFault(t, err, fault.LoginRequired, "kube-cred login")

	_, err = tg.login(returning(strings.NewReplacer("code=", "error=access_denied&was=")))
	wantFault(t, err, fault.Refused, "access_denied")
	_, err = sh.target(readStored + " --auth oidc --auth-role absent").login(returning())
	wantFault(t, err, fault.NotFound, "--auth-role")
	v.Write(t, "auth/oidc/role/elsewhere", fields{"user_claim": "sub", "allowed_redirect_uris": v.Addr + "/ui"})
	_, err = sh.target(readStored + " --auth oidc --auth-role elsewhere").login(returning())
	wantFault(t, err, fault.Refused, "allowed_redirect_uris")

	ctx, giveUp := context.WithCancel(t.Context())
	defer giveUp()
	_, err = tg.source.(sources.Authenticator).Login(ctx, sh.caller(), sources.LoginRequest{Person: visitor(func(string) error {
		_, err := tg.login(returning())
		wantFault(t, err, fault.Other, "port 8250")
		giveUp()
		return nil
	})})
	wantFault(t, err, fault.LoginRequired, "not finished")
}

func TestBrowserLoginWithAnIDToken(t *testing.T) {
	v, reader := startVault(t, testbed.VaultOptions{})
	v.EnableBrowserLogin(t, reader)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	noError(t, err)
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		issuer := "http://" + r.Host
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{ // its discovery document and its keys in one
			"issuer": issuer, "authorization_endpoint": issuer + "/authorize", "token_endpoint": issuer + "/token", "jwks_uri": issuer + "/keys",
			"keys": []jose.JSONWebKey{{Key: key.Public(), Algorithm: "RS256"}},
		})
	}))
	defer provider.Close()
	v.Write(t, "auth/oidc/config", fields{
		"oidc_discovery_url": provider.URL, "oidc_client_id": "vault", "oidc_client_secret": "unused", "default_role": "people",
		"oidc_response_mode": "form_post", "oidc_response_types": "id_token",
	})
	tg := newShell(t, "VAULT_ADDR="+v.Addr).target(readStored + " --auth oidc")
	login, err := tg.login(sources.LoginRequest{Person: visitor(func(page string) error {
		address, err := url.Parse(page)
		noError(t, err)
		signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.RS256, Key: key}, nil)
		noError(t, err)
		asked, now := address.Query(), time.Now().Unix()
		idToken, err := jwt.Signed(signer).Claims(fields{"iss": provider.URL, "aud": "vault", "sub": "person", "nonce": asked.Get("nonce"), "iat": now, "exp": now + 300}).Serialize()
		noError(t, err)
		resp, err := http.PostForm("http://127.0.0.1:8250/oidc/callback", url.Values{"state": {asked.Get("state")}, "id_token": {idToken}})
		noError(t, err)
		return resp.Body.Close()
	})})
	noError(t, err)
	tg.mustIssue(login)
}
