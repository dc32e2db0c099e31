package fakegoogle

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// machine is the metadata server's account, and its cached token.
type machine struct {
	email, token string
	life         time.Duration
}

// SetMachine gives the metadata server an account. It returns one token, which
// lasts for life, until that ends.
func (s *Server) SetMachine(email string, life time.Duration) {
	defer s.lock()()
	s.machine = machine{email: email, life: life}
}

func (s *Server) serveMetadata(w http.ResponseWriter, r *http.Request) {
	m, query := &s.machine, r.URL.Query()
	switch account, entry := r.PathValue("account"), r.PathValue("entry"); {
	case r.Header.Get("Metadata-Flavor") != "Google":
		w.WriteHeader(http.StatusForbidden)
	case m.email == "" || account != "default" && account != m.email:
		w.WriteHeader(http.StatusNotFound)
	case entry == "email":
		_, _ = io.WriteString(w, m.email)
	case entry == "token":
		if time.Until(s.grants[m.token].expires) < time.Second {
			m.token = s.issue(m.email, strings.Split(query.Get("scopes"), ","), m.life)
		}
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"access_token": m.token, "token_type": "Bearer", "expires_in": int(time.Until(s.grants[m.token].expires).Seconds())})
	case entry == "identity" && query.Get("audience") != "" && query.Get("format") == "full":
		claims, _ := json.Marshal(fakecloud.Object{
			"iss": "https://accounts.google.com", "aud": query.Get("audience"), "sub": m.email, "email": m.email, "iat": time.Now().Unix(), "exp": time.Now().Add(time.Hour).Unix(),
			"google": fakecloud.Object{"compute_engine": fakecloud.Object{"project_id": "acme", "project_number": 1, "zone": "europe-west1-b", "instance_id": "1", "instance_name": "runner"}},
		})
		_, _ = io.WriteString(w, s.sign(claims))
	default:
		w.WriteHeader(http.StatusBadRequest)
	}
}
