package testbed

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"testing"
)

// PersonToken returns the token of a new user who, unlike root, has an entity.
func (v *Vault) PersonToken(tb testing.TB, policies ...string) (token, entityID string) {
	tb.Helper()
	mount := "people-" + rand.Text()
	v.EnableAuth(tb, mount, "userpass")
	password := rand.Text()
	v.Write(tb, "auth/"+mount+"/users/person", Fields{"password": password, "token_policies": policies})
	auth := v.Write(tb, "auth/"+mount+"/login/person", Fields{"password": password}).Auth
	return auth.ClientToken, auth.EntityID
}

// Browser is a person who is signed in at an identity provider.
type Browser struct {
	vault *Vault
	token string
}

// EnableBrowserLogin enables auth/oidc, whose default role has the policy. The
// identity provider is the one built into the same Vault.
func (v *Vault) EnableBrowserLogin(tb testing.TB, policy string) *Browser {
	tb.Helper()
	takeTurn(tb, "8250") // the port of the callback
	const callback = "http://localhost:8250/oidc/callback"
	v.Write(tb, "identity/oidc/client/vault", Fields{"redirect_uris": callback, "assignments": "allow_all"})
	v.Write(tb, "identity/oidc/provider/default", Fields{"issuer": v.Addr})
	client := v.Read(tb, "identity/oidc/client/vault").Data
	v.EnableAuth(tb, "oidc", "oidc")
	v.Write(tb, "auth/oidc/config", Fields{
		"oidc_discovery_url": v.Addr + "/v1/identity/oidc/provider/default", "oidc_discovery_ca_pem": v.CA,
		"oidc_client_id": client["client_id"], "oidc_client_secret": client["client_secret"], "default_role": "people",
	})
	v.Write(tb, "auth/oidc/role/people", Fields{"user_claim": "sub", "allowed_redirect_uris": callback, "token_policies": policy, "token_ttl": "1h"})
	token, _ := v.PersonToken(tb)
	return &Browser{v, token}
}

// Approve does what the login page does, and returns where it then sends the browser.
func (b *Browser) Approve(loginPage string) (callback string, err error) {
	page, err := url.Parse(loginPage)
	if err != nil {
		return "", err
	}
	req, err := http.NewRequest(http.MethodGet, b.vault.Addr+"/v1/identity/oidc/provider/default/authorize?"+page.RawQuery, nil)
	if err != nil {
		return "", err
	}
	req.Header.Set("X-Vault-Token", b.token)
	resp, err := trusting(b.vault.CA).Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	var grant struct{ Code, State string }
	if json.NewDecoder(resp.Body).Decode(&grant) != nil || grant.Code == "" {
		return "", fmt.Errorf("the identity provider answered %d with no code", resp.StatusCode)
	}
	return page.Query().Get("redirect_uri") + "?" + url.Values{"code": {grant.Code}, "state": {grant.State}}.Encode(), nil
}

// Open loads a page, and returns its status.
func (*Browser) Open(address string) (int, error) {
	resp, err := trusting("").Get(address)
	if err != nil {
		return 0, err
	}
	return resp.StatusCode, resp.Body.Close()
}
