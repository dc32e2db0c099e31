package fakeaws

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"math/big"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

const clientID, clientSecret = "arn:aws:signin:::devtools/same-device", "client-secret"

// refresher is what a refresh token, which works once, is good for. Only those
// of `aws login` have a role and a key.
type refresher struct {
	role string
	key  *ecdsa.PublicKey
}

// CacheFile is a file that a login command saves.
type CacheFile struct {
	// Path starts with ~/.
	Path, Content string
}

func cacheFile(tb testing.TB, path string, content fakecloud.Object) CacheFile {
	tb.Helper()
	text, err := json.Marshal(content)
	fakecloud.Check(tb, err)
	return CacheFile{path, string(text)}
}

// SSOLogin does what `aws sso login` does, for a session's name or an old-style
// start URL. The token reaches every role, and ends after life.
func (s *Server) SSOLogin(tb testing.TB, session string, life time.Duration) CacheFile {
	tb.Helper()
	defer s.lock()()
	token := rand.Text()
	s.ssoTokens[token] = life > 0
	saved := fakecloud.Object{"accessToken": token, "expiresAt": time.Now().Add(life).UTC().Format(time.RFC3339), "region": "eu-west-1", "startUrl": StartURL}
	if !strings.HasPrefix(session, "https:") {
		saved["refreshToken"], saved["clientId"], saved["clientSecret"] = s.newRefresher(refresher{}), clientID, clientSecret
		saved["registrationExpiresAt"] = time.Now().Add(24 * time.Hour).UTC().Format(time.RFC3339)
	}
	return cacheFile(tb, fmt.Sprintf("~/.aws/sso/cache/%x.json", sha1.Sum([]byte(session))), saved)
}

// ConsoleLogin does what `aws login` does. Its keys are the role's, and the
// first of them end after life.
func (s *Server) ConsoleLogin(tb testing.TB, session, role string, life time.Duration) CacheFile {
	tb.Helper()
	defer s.lock()()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	fakecloud.Check(tb, err)
	der, err := x509.MarshalECPrivateKey(key)
	fakecloud.Check(tb, err)
	keys := s.newSession(role, "console", life, false)
	return cacheFile(tb, fmt.Sprintf("~/.aws/login/cache/%x.json", sha256.Sum256([]byte(session))), fakecloud.Object{
		"accessToken": fakecloud.Object{"accessKeyId": keys.ID, "secretAccessKey": keys.Secret, "sessionToken": keys.SessionToken, "accountId": Account, "expiresAt": keys.Expires},
		"tokenType":   "aws_sigv4", "idToken": "an-id-token", "clientId": clientID, "refreshToken": s.newRefresher(refresher{role, &key.PublicKey}),
		"dpopKey": string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
	})
}

// SetSSORoleLife changes the hour that the keys of SSO roles last.
func (s *Server) SetSSORoleLife(life time.Duration) {
	defer s.lock()()
	s.ssoRoleLife = life
}

// EndLogins revokes every SSO token and refresh token.
func (s *Server) EndLogins() {
	defer s.lock()()
	clear(s.ssoTokens)
	clear(s.refreshers)
}

func (s *Server) newRefresher(r refresher) string {
	token := rand.Text()
	s.refreshers[token] = r
	return token
}

// redeem spends the request's refresh token.
func (s *Server) redeem(r *http.Request) (refresher, bool) {
	var request struct{ GrantType, ClientID, ClientSecret, RefreshToken string }
	err := json.NewDecoder(r.Body).Decode(&request)
	found, known := s.refreshers[request.RefreshToken]
	delete(s.refreshers, request.RefreshToken)
	return found, err == nil && known && request.GrantType == "refresh_token" && request.ClientID == clientID && request.ClientSecret == ""
}

func (s *Server) serveSSO(w http.ResponseWriter, r *http.Request) {
	switch query := r.URL.Query(); {
	case !s.admits(w, r):
	case !s.portal.allows(query.Get("account_id"), query.Get("role_name")):
		refuseJSON(w, forbid("ForbiddenException", "No access"))
	default:
		keys := s.newSession(query.Get("role_name"), "sso", s.ssoRoleLife, false)
		keys.ARN = strings.Replace(keys.ARN, Account, query.Get("account_id"), 1)
		s.keys[keys.ID] = keys
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"roleCredentials": fakecloud.Object{
			"accessKeyId": keys.ID, "secretAccessKey": keys.Secret, "sessionToken": keys.SessionToken, "expiration": keys.Expires.UnixMilli(),
		}})
	}
}

func (s *Server) serveSignIn(w http.ResponseWriter, r *http.Request) {
	found, ok := s.redeem(r)
	if !ok || found.key == nil || !provesKey(r, found.key) {
		refuseJSON(w, &refusal{http.StatusUnauthorized, "AccessDeniedException", "The refresh token has expired."})
		return
	}
	keys := s.newSession(found.role, "console", 15*time.Minute, false)
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
		"accessToken": fakecloud.Object{"accessKeyId": keys.ID, "secretAccessKey": keys.Secret, "sessionToken": keys.SessionToken},
		"tokenType":   "aws_sigv4", "expiresIn": 900, "refreshToken": s.newRefresher(found),
	})
}

// provesKey checks the request's DPoP proof.
func provesKey(r *http.Request, key *ecdsa.PublicKey) bool {
	parts := strings.Split(r.Header.Get("DPoP"), ".")
	if len(parts) != 3 {
		return false
	}
	decode := func(text string) []byte {
		data, _ := base64.RawURLEncoding.DecodeString(text)
		return data
	}
	var header struct {
		Typ, Alg string
		JWK      struct{ X, Y string }
	}
	var claims struct {
		JTI, HTM, HTU string
		IAT           int64
	}
	signature, digest := decode(parts[2]), sha256.Sum256([]byte(parts[0]+"."+parts[1]))
	scheme := "https://"
	if r.TLS == nil {
		scheme = "http://"
	}
	point, err := key.Bytes()
	return err == nil && json.Unmarshal(decode(parts[0]), &header) == nil && json.Unmarshal(decode(parts[1]), &claims) == nil &&
		header.Typ == "dpop+jwt" && header.Alg == "ES256" && string(point[1:]) == string(decode(header.JWK.X))+string(decode(header.JWK.Y)) &&
		claims.JTI != "" && claims.HTM == r.Method && claims.HTU == scheme+r.Host+r.URL.Path && time.Since(time.Unix(claims.IAT, 0)).Abs() < time.Minute &&
		len(signature) == 64 && ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:]))
}
