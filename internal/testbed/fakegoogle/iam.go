package fakegoogle

import (
	"crypto"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// KeyID names [Server.Key] in the JWTs that it signs.
const KeyID = "stand-in"

// AllowImpersonation makes the member a token creator on the service account.
func (s *Server) AllowImpersonation(member, serviceAccount string) {
	defer s.lock()()
	s.creators[[2]string{member, serviceAccount}] = true
}

// ImpersonationURL is as a credentials file has it.
func (s *Server) ImpersonationURL(serviceAccount string) string {
	return s.URL + "/v1/projects/-/serviceAccounts/" + serviceAccount + ":generateAccessToken"
}

func (s *Server) serveIAM(w http.ResponseWriter, r *http.Request) {
	member, ok := s.authenticate(w, r)
	if !ok {
		return
	}
	target, method, _ := strings.Cut(r.PathValue("call"), ":")
	var request struct {
		Scope, Delegates  []string
		Lifetime, Payload string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil {
		refuse(w, http.StatusBadRequest, "Invalid JSON payload received.")
		return
	}
	const prefix = "projects/-/serviceAccounts/"
	for _, name := range append(request.Delegates, prefix+target) {
		next, wellFormed := strings.CutPrefix(name, prefix)
		if !wellFormed || !s.creators[[2]string{member, next}] {
			refuse(w, http.StatusForbidden, "Permission 'iam.serviceAccounts.getAccessToken' denied on resource (or it may not exist).")
			return
		}
		member = next
	}
	switch life, err := time.ParseDuration(request.Lifetime); {
	case method == "signJwt" && json.Valid([]byte(request.Payload)):
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"keyId": KeyID, "signedJwt": s.sign([]byte(request.Payload))})
	case method == "generateAccessToken" && err == nil && life <= time.Hour && len(request.Scope) > 0:
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"accessToken": s.issue(target, request.Scope, life), "expireTime": time.Now().Add(life).UTC().Format(time.RFC3339)})
	default:
		refuse(w, http.StatusBadRequest, "Request contains an invalid argument.")
	}
}

func (s *Server) sign(claims []byte) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT","kid":"`+KeyID+`"}`)) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, s.Key, crypto.SHA256, digest[:])
	if err != nil {
		panic(err)
	}
	return signed + "." + encode(signature)
}
