// Package fakeaws stands in for STS, SSO, sign-in, EKS and the credentials
// agents of containers and instances. It checks every signature with a SigV4 of
// its own, which shares no code with the SDK.
package fakeaws

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// Account holds every user and role.
const Account = "111122223333"

// Server is one account.
type Server struct {
	// Front's URL also serves as an endpoint override, such as Vault's sts_endpoint.
	fakecloud.Front

	mu          sync.Mutex // held for each whole request
	keys        map[string]Keys
	roles       map[string]Role
	codes       map[string]string
	ssoTokens   map[string]bool
	refreshers  map[string]refresher
	clusters    map[string]Cluster
	created     map[string]fakecloud.Object
	changes     chan ClusterChange
	machine     machine
	calls       map[string]int
	outage      int
	portal      portal
	pageSize    int
	denied      []string
	ssoRoleLife time.Duration
}

// Keys are a user's or a session's.
type Keys struct {
	ID, Secret, SessionToken string
	ARN                      string
	Expires                  time.Time

	mfa bool
}

// Env returns the variables that export the keys.
func (k Keys) Env() []string {
	pairs := []string{"AWS_ACCESS_KEY_ID=" + k.ID, "AWS_SECRET_ACCESS_KEY=" + k.Secret}
	if k.SessionToken != "" {
		pairs = append(pairs, "AWS_SESSION_TOKEN="+k.SessionToken)
	}
	return pairs
}

// INI returns the lines that put the keys in a profile.
func (k Keys) INI() string {
	lines := "aws_access_key_id = " + k.ID + "\naws_secret_access_key = " + k.Secret + "\n"
	if k.SessionToken != "" {
		lines += "aws_session_token = " + k.SessionToken + "\n"
	}
	return lines
}

// Start serves until the test ends.
func Start(tb testing.TB) *Server {
	tb.Helper()
	s := &Server{
		keys: map[string]Keys{}, roles: map[string]Role{}, codes: map[string]string{}, ssoTokens: map[string]bool{},
		refreshers: map[string]refresher{}, clusters: map[string]Cluster{}, calls: map[string]int{},
		created: map[string]fakecloud.Object{}, changes: make(chan ClusterChange, 16), pageSize: 100,
		portal: portal{clients: map[string]registration{}, approvals: map[string]*approval{}, assigned: map[string][]string{}},
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", s.serveSTS)
	for pattern, route := range map[string]struct {
		name  string
		serve http.HandlerFunc
	}{
		"GET /federation/credentials": {"GetRoleCredentials", s.serveSSO},
		"POST /token":                 {"CreateToken", s.serveToken},
		"POST /client/register":       {"RegisterClient", s.serveRegister},
		"GET /authorize":              {"Authorize", s.serveAuthorize},
		"POST /device_authorization":  {"StartDeviceAuthorization", s.serveStartDevice},
		"GET /device":                 {"DevicePage", s.serveDevicePage},
		"POST /logout":                {"Logout", s.serveLogout},
		"GET /assignment/accounts":    {"ListAccounts", s.serveAccounts},
		"GET /assignment/roles":       {"ListAccountRoles", s.serveRoles},
		"POST /v1/token":              {"CreateOAuth2Token", s.serveSignIn},
		"GET /clusters/{name}":        {"DescribeCluster", s.serveCluster},
		"GET /clusters":               {"ListClusters", s.serveClusters},
		"POST /clusters":              {"CreateCluster", s.serveCreateCluster},
		"DELETE /clusters/{name}":     {"DeleteCluster", s.serveDeleteCluster},
		"GET /container":              {"Container", s.serveContainer},
		"/latest/":                    {"Metadata", s.serveMetadata},
		"POST /review/{cluster}":      {"TokenReview", s.serveReview},
	} {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			s.calls[route.name]++
			route.serve(w, r)
		})
	}
	s.Front = fakecloud.StartFront(tb, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		defer s.lock()()
		if s.outage != 0 {
			w.WriteHeader(s.outage)
			return
		}
		mux.ServeHTTP(w, r)
	}))
	return s
}

func (s *Server) lock() (unlock func()) {
	s.mu.Lock()
	return s.mu.Unlock
}

// Env returns the variables that bring requests for AWS's own host names here.
// An endpoint override would not do, because it ends up in EKS tokens.
func (s *Server) Env() []string {
	return []string{"HTTPS_PROXY=" + s.URL, "NO_PROXY=127.0.0.1,localhost", "AWS_CA_BUNDLE=" + s.CAFile}
}

// Calls counts the requests for an action, such as AssumeRole or DescribeCluster.
func (s *Server) Calls(action string) int {
	defer s.lock()()
	return s.calls[action]
}

// SetOutage answers every request with the status, until it is set to 0.
func (s *Server) SetOutage(status int) {
	defer s.lock()()
	s.outage = status
}

// AddUser returns the keys of a new IAM user.
func (s *Server) AddUser(name string) Keys {
	keys := Keys{ID: "AKIA" + rand.Text()[:16], Secret: rand.Text() + "/+", ARN: "arn:aws:iam::" + Account + ":user/" + name}
	s.AddKeys(keys)
	return keys
}

// AddKeys makes the keys valid.
func (s *Server) AddKeys(keys Keys) {
	defer s.lock()()
	s.keys[keys.ID] = keys
}

// Session returns the keys of a role session that was obtained elsewhere.
func (s *Server) Session(role, name string, life time.Duration) Keys {
	defer s.lock()()
	return s.newSession(role, name, life, false)
}

func (s *Server) newSession(role, name string, life time.Duration, mfa bool) Keys {
	keys := Keys{
		ID: "ASIA" + rand.Text()[:16], Secret: rand.Text() + "/+", SessionToken: rand.Text() + "//+=", mfa: mfa,
		ARN: "arn:aws:sts::" + Account + ":assumed-role/" + role + "/" + name, Expires: time.Now().Add(cmp.Or(life, time.Hour)).UTC().Truncate(time.Second),
	}
	s.keys[keys.ID] = keys
	return keys
}

// Principal maps a session's ARN to its role's, as EKS and trust policies do.
func Principal(arn string) string {
	_, session, ok := strings.Cut(arn, ":assumed-role/")
	if !ok {
		return arn
	}
	role, _, _ := strings.Cut(session, "/")
	return RoleARN(role)
}

// RoleARN returns the ARN of the named role.
func RoleARN(name string) string { return "arn:aws:iam::" + Account + ":role/" + name }
