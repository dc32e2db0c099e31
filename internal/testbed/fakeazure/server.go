// Package fakeazure stands in for Entra ID, a managed identity's endpoint, the
// Azure CLI and Resource Manager. It verifies what it receives.
package fakeazure

import (
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// The one tenant and subscription, AKS's applications, and the person who signs in.
const (
	Tenant       = "11111111-1111-1111-1111-111111111111"
	Subscription = "22222222-2222-2222-2222-222222222222"
	ServerID     = "6dae42f8-4368-4678-94ff-3960e28e3630"
	PublicClient = "80faf920-1908-4b52-b5ef-a8e7bedfc67a"
	Person       = "person@example.com"
)

// Grant is a request for a token that was granted.
type Grant struct {
	Host, Client, Audience string
	// Proof is secret, certificate, federated, managed, cli, device, browser or refresh.
	Proof string
}

// Server answers for Microsoft's hosts, as a proxy.
type Server struct {
	fakecloud.Front
	// Life is that of each token. Set it before any request.
	Life time.Duration

	identityHeader string

	mu       sync.Mutex
	person   string
	apps     map[string]App
	clusters map[string]Cluster
	grants   []Grant
	// tokens maps access tokens to their claims, and pending maps codes and refresh tokens to their sign-in.
	tokens  map[string]claims
	pending map[string]*signIn
}

type claims struct {
	Audience string `json:"aud"`
	Name     string `json:"oid"`
	Expires  int64  `json:"exp"`
	ID       string `json:"uti"`
}

// Start serves until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{Life: time.Hour, person: Person, identityHeader: rand.Text(), apps: map[string]App{}, clusters: map[string]Cluster{}, tokens: map[string]claims{}, pending: map[string]*signIn{}}
	login, manager, local := http.NewServeMux(), http.NewServeMux(), http.NewServeMux()
	s.routeEntraID(login)
	s.routeManager(manager)
	local.HandleFunc("GET /identity", s.managedToken)
	local.HandleFunc("GET /instance", s.instanceToken)
	local.HandleFunc("POST /cli", s.runCLI)
	local.HandleFunc("POST /review", func(w http.ResponseWriter, r *http.Request) {
		fakecloud.ReviewToken(w, r, func(token string) (string, error) { return s.verify(token, ServerID) })
	})
	s.Front = fakecloud.StartFront(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case strings.HasPrefix(r.Host, "login."):
			login.ServeHTTP(w, r)
		case strings.HasPrefix(r.Host, "management."):
			manager.ServeHTTP(w, r)
		case strings.HasPrefix(r.Host, "127.0.0.1:"):
			local.ServeHTTP(w, r)
		default:
			tb.Errorf("a request for %s", r.Host)
			w.WriteHeader(http.StatusBadGateway)
		}
	}))
	return s
}

// Env leads a program here, as NAME=VALUE pairs.
func (s *Server) Env() []string {
	return []string{"HTTPS_PROXY=" + s.URL, "HTTP_PROXY=" + s.URL, "SSL_CERT_FILE=" + s.CAFile, "IDENTITY_ENDPOINT=" + s.URL + "/identity", "IDENTITY_HEADER=" + s.identityHeader}
}

// Webhook is where a cluster has tokens reviewed.
func (s *Server) Webhook() string { return s.URL + "/review" }

// TakeGrants returns those since the last call.
func (s *Server) TakeGrants() (grants []Grant) {
	s.mu.Lock()
	defer s.mu.Unlock()
	grants, s.grants = s.grants, nil
	return grants
}

// Owner returns whose a token for a cluster is, or nothing.
func (s *Server) Owner(token string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	name, _ := s.verify(token, ServerID)
	return name
}

func (s *Server) verify(token, audience string) (string, error) {
	if c := s.tokens[token]; c.Audience == audience && time.Now().Unix() < c.Expires {
		return c.Name, nil
	}
	return "", errors.New("the token is unknown, expired or for another audience")
}

func (s *Server) grant(g Grant, name string) (token string, expires int64) {
	c := claims{g.Audience, name, time.Now().Add(s.Life).Unix(), rand.Text()}
	payload, _ := json.Marshal(c)
	token = "eyJhbGciOiJub25lIn0." + base64.RawURLEncoding.EncodeToString(payload) + ".azure"
	s.tokens[token], s.grants = c, append(s.grants, g)
	return token, c.Expires
}
