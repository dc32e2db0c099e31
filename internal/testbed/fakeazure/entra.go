package fakeazure

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/golang-jwt/jwt/v5"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// App is an application, with each of the proofs that it accepts.
type App struct {
	Secret string
	// CertificateKey verifies its assertions.
	CertificateKey *rsa.PublicKey
	// Federated judges another issuer's JWT.
	Federated func(jwt string) bool
}

// SetApp registers one. Its tokens name its client id.
func (s *Server) SetApp(client string, app App) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps[client] = app
}

type signIn struct {
	client, challenge, redirect, person string
}

// SetPerson changes who signs in from now on.
func (s *Server) SetPerson(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.person = name
}

// RefreshToken returns one of a login that the person made earlier.
func (s *Server) RefreshToken(person string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := rand.Text()
	s.pending[token] = &signIn{client: PublicClient, person: person}
	return token
}

// EndLoginsOf revokes a person's refresh tokens.
func (s *Server) EndLoginsOf(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.pending, func(_ string, started *signIn) bool { return started.person == name })
}

func (s *Server) routeEntraID(mux *http.ServeMux) {
	base := func(r *http.Request) string { return "https://" + r.Host + "/" + Tenant }
	mux.HandleFunc("GET /common/discovery/instance", func(w http.ResponseWriter, r *http.Request) {
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"tenant_discovery_endpoint": strings.Replace(r.FormValue("authorization_endpoint"), "/oauth2/v2.0/authorize", "/v2.0/.well-known/openid-configuration", 1)})
	})
	mux.HandleFunc("GET /"+Tenant+"/v2.0/.well-known/openid-configuration", func(w http.ResponseWriter, r *http.Request) {
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
			"issuer": base(r) + "/v2.0", "authorization_endpoint": base(r) + "/oauth2/v2.0/authorize", "token_endpoint": base(r) + "/oauth2/v2.0/token",
		})
	})
	mux.HandleFunc("POST /"+Tenant+"/oauth2/v2.0/token", s.token)
	mux.HandleFunc("GET /"+Tenant+"/oauth2/v2.0/authorize", s.authorize)
	mux.HandleFunc("POST /"+Tenant+"/oauth2/v2.0/devicecode", func(w http.ResponseWriter, r *http.Request) {
		code := rand.Text()
		s.pending[code] = &signIn{client: r.FormValue("client_id"), person: s.person}
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
			"device_code": code, "user_code": "ABCD", "verification_uri": "https://" + r.Host + "/device", "expires_in": 60, "interval": 1, "message": "enter ABCD",
		})
	})
	mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) {
		refuse(w, "invalid_tenant", "AADSTS90002: Tenant not found.")
	})
}

func refuse(w http.ResponseWriter, code, description string) {
	fakecloud.Reply(w, http.StatusBadRequest, fakecloud.Object{"error": code, "error_description": description + "\r\nTrace ID: 0"})
}

func (s *Server) authorize(w http.ResponseWriter, r *http.Request) {
	redirect, err := url.Parse(r.FormValue("redirect_uri"))
	if err != nil || redirect.Hostname() != "localhost" || r.FormValue("code_challenge_method") != "S256" || r.FormValue("response_type") != "code" {
		refuse(w, "invalid_request", "AADSTS50011: The request does not match the application.")
		return
	}
	code := rand.Text()
	s.pending[code] = &signIn{r.FormValue("client_id"), r.FormValue("code_challenge"), redirect.String(), s.person}
	redirect.RawQuery = url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode()
	http.Redirect(w, r, redirect.String(), http.StatusFound)
}

func (s *Server) token(w http.ResponseWriter, r *http.Request) {
	g, scopes := Grant{Host: r.Host, Client: r.FormValue("client_id")}, strings.Fields(r.FormValue("scope"))
	if g.Audience = ServerID; len(scopes) > 0 { // a code's own scope is taken to be this one
		g.Audience = strings.TrimSuffix(scopes[0], "/.default")
	}
	name, reply := g.Client, fakecloud.Object{"token_type": "Bearer", "expires_in": int(s.Life.Seconds())}
	if r.FormValue("grant_type") == "client_credentials" {
		if g.Proof = s.apps[g.Client].proofIn(r); g.Proof == "" {
			refuse(w, "invalid_client", "AADSTS7000215: Invalid client credential provided.")
			return
		}
	} else {
		if g.Proof, name = s.redeem(r); g.Proof == "" {
			refuse(w, "invalid_grant", "AADSTS70000: The grant is expired or was used.")
			return
		}
		next := rand.Text()
		reply["refresh_token"], s.pending[next] = next, &signIn{client: g.Client, person: name}
	}
	reply["access_token"], _ = s.grant(g, name)
	fakecloud.Reply(w, http.StatusOK, reply)
}

// redeem is stricter than Entra ID, where a refresh token works more than once.
func (s *Server) redeem(r *http.Request) (proof, person string) {
	code := cmp.Or(r.FormValue("code"), r.FormValue("device_code"), r.FormValue("refresh_token"))
	started, digest := s.pending[code], sha256.Sum256([]byte(r.FormValue("code_verifier")))
	delete(s.pending, code)
	switch grant := r.FormValue("grant_type"); {
	case started == nil || started.client != r.FormValue("client_id"):
	case grant == "refresh_token":
		return "refresh", started.person
	case strings.HasSuffix(grant, "device_code"):
		return "device", started.person
	case started.challenge == base64.RawURLEncoding.EncodeToString(digest[:]) && started.redirect == r.FormValue("redirect_uri"):
		return "browser", started.person
	}
	return "", ""
}

func (a App) proofIn(r *http.Request) string {
	assertion := r.FormValue("client_assertion")
	_, err := jwt.Parse(assertion, func(*jwt.Token) (any, error) { return cmp.Or(a.CertificateKey, &rsa.PublicKey{}), nil },
		jwt.WithAudience("https://"+r.Host+r.URL.Path), jwt.WithSubject(r.FormValue("client_id")))
	switch {
	case a.Secret != "" && r.FormValue("client_secret") == a.Secret:
		return "secret"
	case err == nil:
		return "certificate"
	case a.Federated != nil && a.Federated(assertion):
		return "federated"
	}
	return ""
}
