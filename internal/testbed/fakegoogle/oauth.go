package fakegoogle

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

const (
	clientID, clientSecret = "client.apps.googleusercontent.com", "client-secret"
	poolAudience           = "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/pool/providers/ci"
	jwtType                = "urn:ietf:params:oauth:token-type:jwt"
)

// user is the owner of a refresh token.
type user struct {
	email   string
	revoked bool
	subtype string
}

// UserFile logs the user in, and returns the authorized_user file.
func (s *Server) UserFile(email string) string {
	defer s.lock()()
	token := "1//" + rand.Text()
	s.users[token] = &user{email: email}
	return fmt.Sprintf("{\n  \"client_id\": %q,\n  \"client_secret\": %q,\n  \"refresh_token\": %q,\n  \"type\": \"authorized_user\"\n}\n", clientID, clientSecret, token)
}

// Revoke fails the user's refreshes with invalid_grant and the subtype, which
// is invalid_rapt for a demand to reauthenticate.
func (s *Server) Revoke(email, subtype string) {
	defer s.lock()()
	for _, u := range s.users {
		if u.email == email {
			u.revoked, u.subtype = true, subtype
		}
	}
}

// KeyFile returns the service account's key file, and revokes any earlier one.
func (s *Server) KeyFile(tb testing.TB, email string) string {
	tb.Helper()
	key := newKey(tb)
	der, err := x509.MarshalPKCS8PrivateKey(key)
	fakecloud.Check(tb, err)
	text, err := json.MarshalIndent(fakecloud.Object{
		"type": "service_account", "project_id": "acme", "client_email": email, "private_key_id": rand.Text(), "token_uri": s.URL + "/token",
		"private_key": string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})),
	}, "", "  ")
	fakecloud.Check(tb, err)
	defer s.lock()()
	s.accounts[email] = &key.PublicKey
	return string(text)
}

// SubjectToken returns another provider's token that is exchanged for the principal's.
func (s *Server) SubjectToken(principal string) string {
	defer s.lock()()
	token := rand.Text()
	s.subjects[token] = principal
	return token
}

// ExternalFile returns an external_account file with the credential_source,
// which is JSON. It impersonates the service account, if one is given.
func (s *Server) ExternalFile(source, serviceAccount string) string {
	impersonation := ""
	if serviceAccount != "" {
		impersonation = fmt.Sprintf(`,"service_account_impersonation_url":%q`, s.ImpersonationURL(serviceAccount))
	}
	return fmt.Sprintf(`{"type":"external_account","audience":%q,"subject_token_type":%q,"token_url":%q,"credential_source":%s%s}`,
		poolAudience, jwtType, s.URL+"/v1/token", source, impersonation)
}

func (s *Server) serveToken(w http.ResponseWriter, r *http.Request) {
	switch r.PostFormValue("grant_type") {
	case "refresh_token":
		id, secret, basic := r.BasicAuth()
		if !basic {
			id, secret = r.PostFormValue("client_id"), r.PostFormValue("client_secret")
		}
		switch u := s.users[r.PostFormValue("refresh_token")]; {
		case u == nil || id != clientID || secret != clientSecret:
			refuseGrant(w, r, "")
		case u.revoked:
			refuseGrant(w, r, u.subtype)
		default:
			s.replyToken(w, u.email, cloudScope+" "+emailScope)
		}
	case "urn:ietf:params:oauth:grant-type:jwt-bearer":
		s.serveAssertion(w, r)
	default:
		fakecloud.Reply(w, http.StatusBadRequest, fakecloud.Object{"error": "unsupported_grant_type"})
	}
}

func (s *Server) serveAssertion(w http.ResponseWriter, r *http.Request) {
	parts := append(strings.Split(r.PostFormValue("assertion"), "."), "", "")
	payload, _ := base64.RawURLEncoding.DecodeString(parts[1])
	signature, _ := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	var claims struct {
		Iss, Aud, Scope string
		Exp             int64
	}
	if json.Unmarshal(payload, &claims) != nil || s.accounts[claims.Iss] == nil || claims.Aud != s.URL+"/token" || claims.Exp < time.Now().Unix() ||
		rsa.VerifyPKCS1v15(s.accounts[claims.Iss], crypto.SHA256, digest[:], signature) != nil {
		refuseGrant(w, r, "")
		return
	}
	s.replyToken(w, claims.Iss, claims.Scope)
}

func (s *Server) serveExchange(w http.ResponseWriter, r *http.Request) {
	principal := s.subjects[r.PostFormValue("subject_token")]
	if principal == "" || r.PostFormValue("grant_type") != "urn:ietf:params:oauth:grant-type:token-exchange" ||
		r.PostFormValue("audience") != poolAudience || r.PostFormValue("subject_token_type") != jwtType {
		refuseGrant(w, r, "")
		return
	}
	s.replyToken(w, principal, r.PostFormValue("scope"))
}

func (s *Server) replyToken(w http.ResponseWriter, email, scopes string) {
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"access_token": s.issue(email, strings.Fields(scopes), time.Hour), "token_type": "Bearer", "expires_in": 3599})
}

// refuseGrant repeats the request, so that a client that quotes it is caught.
func refuseGrant(w http.ResponseWriter, r *http.Request, subtype string) {
	fakecloud.Reply(w, http.StatusBadRequest, fakecloud.Object{"error": "invalid_grant", "error_subtype": subtype, "error_description": fmt.Sprint("Bad request: ", r.PostForm)})
}
