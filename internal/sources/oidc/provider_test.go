package oidc

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
)

const (
	clientSecret = "s3cret"
	password     = "hunter2"
)

// quirks are the ways in which real providers differ.
type quirks struct {
	// method is the only one in which the client may send its secret, if it has
	// one. The provider lists both, and answers the other with wrongMethod.
	method      string
	wrongMethod refusal
	// pkce is "required" or "refused". challengeMethods are those that it lists.
	pkce             string
	challengeMethods []string
	// refusedScope gets invalid_scope as a login starts. noOffline is Keycloak's
	// refusal, which comes at its end.
	refusedScope string
	noOffline    bool
	// origin is a header that it wants with each request for a token.
	origin string
	// ahead is how far its clock is, which shows in nbf only if statesNotBefore.
	ahead           time.Duration
	statesNotBefore bool
	// renewal is its answer to a refresh token, if set.
	renewal refusal
}

type refusal struct {
	status            int
	code, description string
}

func (r refusal) send(w http.ResponseWriter) {
	reply(w, r.status, map[string]string{"error": r.code, "error_description": r.description})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// quirkyProvider checks what it is sent.
type quirkyProvider struct {
	quirks
	url string
	key *ecdsa.PrivateKey

	mu sync.Mutex
	// started is the request that began the latest login.
	started  url.Values
	renewals int
}

func startProvider(t *testing.T, q quirks) *quirkyProvider {
	t.Helper()
	p := &quirkyProvider{quirks: q}
	p.key, _ = ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	p.url = server.URL
	return p
}

func (p *quirkyProvider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if _ = r.ParseForm(); r.Form.Has("refresh_token") {
		p.renewals++
	}
	switch path := r.URL.Path; {
	case path == discoveryPath:
		reply(w, http.StatusOK, map[string]any{
			"issuer": p.url, "authorization_endpoint": p.url + "/authorize", "token_endpoint": p.url + "/token", "device_authorization_endpoint": p.url + "/device",
			"jwks_uri": p.url + "/keys", "id_token_signing_alg_values_supported": []string{"ES256"}, "code_challenge_methods_supported": p.challengeMethods,
			"scopes_supported": strings.Fields("openid email profile offline_access"), "token_endpoint_auth_methods_supported": []string{"client_secret_basic", "client_secret_post"},
		})
	case path == "/keys":
		reply(w, http.StatusOK, jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: p.key.Public(), Algorithm: "ES256"}}})
	case path == "/authorize":
		answer := url.Values{"state": {r.FormValue("state")}, "code": {"code"}}
		if refused := p.start(r.Form); refused.status != 0 {
			answer = url.Values{"state": answer["state"], "error": {refused.code}, "error_description": {refused.description}}
		}
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+answer.Encode(), http.StatusFound)
	case !p.knowsClient(r):
		cmp.Or(p.wrongMethod, refusal{http.StatusUnauthorized, "invalid_client", ""}).send(w)
	case path == "/device":
		if refused := p.start(r.Form); refused.status != 0 {
			refused.send(w)
			return
		}
		reply(w, http.StatusOK, map[string]any{"device_code": "code", "user_code": "ABCD", "verification_uri": p.url + "/keys", "interval": 1})
	default:
		if refused := p.grant(r); refused.status != 0 {
			refused.send(w)
			return
		}
		reply(w, http.StatusOK, map[string]string{"access_token": "access", "refresh_token": "refresh", "id_token": p.idToken()})
	}
}

func (p *quirkyProvider) knowsClient(r *http.Request) bool {
	_, inHeader, _ := r.BasicAuth()
	sent := [2]string{inHeader, r.FormValue("client_secret")}
	return r.Header.Get("Origin") == p.origin && sent == map[string][2]string{"basic": {clientSecret, ""}, "post": {"", clientSecret}}[p.method]
}

func (p *quirkyProvider) start(form url.Values) refusal {
	switch p.started = maps.Clone(form); {
	case p.pkce == "required" && form.Get("code_challenge_method") != "S256":
		return refusal{http.StatusBadRequest, "invalid_request", "Missing parameter: code_challenge_method"}
	case p.pkce == "refused" && form.Has("code_challenge"):
		return refusal{http.StatusBadRequest, "invalid_request", "code_challenge is not supported"}
	case p.asked(p.refusedScope):
		return refusal{http.StatusBadRequest, "invalid_scope", "the client may not request " + p.refusedScope}
	}
	return refusal{}
}

func (p *quirkyProvider) asked(scope string) bool {
	return slices.Contains(strings.Fields(p.started.Get("scope")), scope)
}

func (p *quirkyProvider) grant(r *http.Request) refusal {
	invalid := refusal{http.StatusBadRequest, "invalid_grant", ""}
	switch challenge := p.started.Get("code_challenge"); r.FormValue("grant_type") {
	case "refresh_token":
		return p.renewal
	case "client_credentials":
		return refusal{}
	case "password":
		if p.started = r.Form; r.FormValue("username") != "ada" || r.FormValue("password") != password {
			return refusal{http.StatusUnauthorized, "invalid_grant", "wrong password " + r.FormValue("password")}
		}
	default:
		if r.FormValue("code")+r.FormValue("device_code") != "code" || r.FormValue("redirect_uri") != p.started.Get("redirect_uri") ||
			challenge != "" && challenge != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) || challenge == "" && r.Form.Has("code_verifier") {
			return invalid
		}
	}
	if p.noOffline && p.asked("offline_access") {
		return refusal{http.StatusBadRequest, "not_allowed", "Offline tokens not allowed for the user or client"}
	}
	return refusal{}
}

func (p *quirkyProvider) idToken() string {
	now := time.Now().Add(p.ahead)
	claims := jwt.MapClaims{"iss": p.url, "aud": "k", "sub": "ada", "nonce": p.started.Get("nonce"), "iat": now.Unix(), "exp": now.Add(10 * time.Minute).Unix()}
	if p.statesNotBefore {
		claims["nbf"] = now.Unix()
	}
	signed, _ := jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(p.key)
	return signed
}
