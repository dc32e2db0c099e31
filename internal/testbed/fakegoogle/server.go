// Package fakegoogle stands in for Google's token endpoints, IAM Credentials,
// the metadata server and GKE. Every token that it accepts is one that it issued.
package fakegoogle

import (
	"crypto/rand"
	"crypto/rsa"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

const (
	cloudScope = "https://www.googleapis.com/auth/cloud-platform"
	emailScope = "https://www.googleapis.com/auth/userinfo.email"
)

// Server is all of Google.
type Server struct {
	fakecloud.Front
	// Key signs the JWTs of signJwt and of the metadata server, under [KeyID].
	Key *rsa.PrivateKey

	mux *http.ServeMux

	mu       sync.Mutex // held for each whole request
	grants   map[string]grant
	users    map[string]*user
	accounts map[string]*rsa.PublicKey
	subjects map[string]string
	creators map[[2]string]bool
	clusters map[string]Cluster
	machine  machine
	calls    map[string]int
	outage   int
}

// grant is what an access token is good for.
type grant struct {
	email   string
	scopes  []string
	expires time.Time
}

// Start serves until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{
		Key: newKey(tb), mux: http.NewServeMux(), grants: map[string]grant{}, users: map[string]*user{}, accounts: map[string]*rsa.PublicKey{},
		subjects: map[string]string{}, creators: map[[2]string]bool{}, clusters: map[string]Cluster{}, calls: map[string]int{},
	}
	s.Handle("token", "POST /token", s.serveToken)
	s.Handle("exchange", "POST /v1/token", s.serveExchange)
	s.Handle("iam", "POST /v1/projects/-/serviceAccounts/{call}", s.serveIAM)
	s.Handle("metadata", "GET /computeMetadata/v1/instance/service-accounts/{account}/{entry}", s.serveMetadata)
	s.Handle("clusters.get", "GET /v1/projects/{project}/locations/{location}/clusters/{name}", s.serveCluster)
	s.Handle("clusters.list", "GET /v1/projects/{project}/locations/-/clusters", s.serveClusters)
	s.Handle("projects.list", "GET /v1/projects", s.serveProjects)
	s.Handle("TokenReview", "POST /review", func(w http.ResponseWriter, r *http.Request) { fakecloud.ReviewToken(w, r, s.verify) })
	s.Front = fakecloud.StartFront(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		w.Header().Set("Metadata-Flavor", "Google")
		if s.outage != 0 {
			w.WriteHeader(s.outage)
			return
		}
		s.mux.ServeHTTP(w, r)
	}))
	return s
}

func newKey(tb testing.TB) *rsa.PrivateKey {
	tb.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	fakecloud.Check(tb, err)
	return key
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// Handle adds a route, whose requests [Server.Calls] counts under the name. The
// handler must not call the server's methods.
func (s *Server) Handle(name, pattern string, handler http.HandlerFunc) {
	s.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		s.calls[name]++
		handler(w, r)
	})
}

// Env returns the variables that bring every request here, by gcloud's overrides.
func (s *Server) Env() []string {
	host := strings.TrimPrefix(s.URL, "http://")
	return []string{
		"CLOUDSDK_AUTH_TOKEN_HOST=" + s.URL + "/token", "GCE_METADATA_HOST=" + host, "GCE_METADATA_ROOT=" + host,
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_IAMCREDENTIALS=" + s.URL + "/", "CLOUDSDK_API_ENDPOINT_OVERRIDES_CONTAINER=" + s.URL + "/",
		"CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDRESOURCEMANAGER=" + s.URL + "/",
	}
}

// Calls counts the requests to token, exchange, iam, metadata, clusters.get or TokenReview.
func (s *Server) Calls(name string) int {
	defer s.lock()()
	return s.calls[name]
}

// SetOutage answers every request with the status, until it is set to 0.
func (s *Server) SetOutage(status int) {
	defer s.lock()()
	s.outage = status
}

// AccessToken returns a token of the account, good for an hour.
func (s *Server) AccessToken(email string) string {
	defer s.lock()()
	return s.issue(email, []string{cloudScope, emailScope}, time.Hour)
}

func (s *Server) issue(email string, scopes []string, life time.Duration) string {
	token := "ya29." + rand.Text()
	s.grants[token] = grant{email, scopes, time.Now().Add(life)}
	return token
}

// Webhook returns the URL of a TokenReview webhook that names users as [Server.Verify] does.
func (s *Server) Webhook() string { return s.URL + "/review" }

// Verify returns the name by which GKE knows the token's owner: their address,
// or a number if the token lacks the scope that reveals it.
func (s *Server) Verify(token string) (string, error) {
	defer s.lock()()
	return s.verify(token)
}

func (s *Server) verify(token string) (string, error) {
	granted := s.grants[token]
	switch {
	case !time.Now().Before(granted.expires) || !slices.Contains(granted.scopes, cloudScope):
		return "", errors.New("not a valid access token")
	case !slices.Contains(granted.scopes, emailScope):
		return "100000000000000000001", nil
	default:
		return granted.email, nil
	}
}

// authenticate returns the bearer's address, or answers 401.
func (s *Server) authenticate(w http.ResponseWriter, r *http.Request) (string, bool) {
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if _, err := s.verify(token); err != nil {
		refuse(w, http.StatusUnauthorized, "Request had invalid authentication credentials: "+token)
		return "", false
	}
	return s.grants[token].email, true
}

func refuse(w http.ResponseWriter, status int, message string) {
	fakecloud.Reply(w, status, fakecloud.Object{"error": fakecloud.Object{"code": status, "message": message}})
}
