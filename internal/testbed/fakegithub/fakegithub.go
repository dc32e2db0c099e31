// Package fakegithub stands in for GitHub Actions' token service.
package fakegithub

import (
	"cmp"
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// What every JWT says of the job.
const (
	Issuer  = "https://token.actions.githubusercontent.com"
	Subject = "repo:example/infra:ref:refs/heads/main"
)

// Options are all optional.
type Options struct {
	// Audience, if set, is the only one that may be asked for.
	Audience string
	// Lifetime is that of each JWT, five minutes by default.
	Lifetime time.Duration
}

// Server is the token service of one job.
type Server struct {
	fakecloud.Interceptor
	// URL and RequestToken are the values of the job's two variables.
	URL, RequestToken string
	// PublicKeyPEM verifies the JWTs.
	PublicKeyPEM string

	opts     Options
	key      *rsa.PrivateKey
	requests atomic.Int64
}

// Claims is a JWT's payload.
type Claims struct {
	ID        string `json:"jti"`
	Issuer    string `json:"iss"`
	Subject   string `json:"sub"`
	Audience  string `json:"aud"`
	IssuedAt  int64  `json:"iat"`
	NotBefore int64  `json:"nbf"`
	Expires   int64  `json:"exp"`
}

// Start serves until the test ends.
func Start(tb testing.TB, opts Options) *Server {
	tb.Helper()
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		tb.Fatal(err)
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		tb.Fatal(err)
	}
	s := &Server{RequestToken: rand.Text(), opts: opts, key: key}
	s.PublicKeyPEM = string(pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}))
	server := httptest.NewServer(s.Before(http.HandlerFunc(s.serve)))
	tb.Cleanup(server.Close)
	s.URL = server.URL + "/idtoken?api-version=2.0" // the real one has a query too, which must survive
	return s
}

// Env returns the job's variables as NAME=VALUE pairs.
func (s *Server) Env() []string {
	return []string{"ACTIONS_ID_TOKEN_REQUEST_URL=" + s.URL, "ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + s.RequestToken}
}

// Requests returns how many have arrived.
func (s *Server) Requests() int { return int(s.requests.Load()) }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	s.requests.Add(1)
	audience := r.URL.Query().Get("audience")
	switch {
	case !slices.Contains([]string{"Bearer " + s.RequestToken, "bearer " + s.RequestToken}, r.Header.Get("Authorization")):
		http.Error(w, "bad request token", http.StatusUnauthorized)
	case r.Method != http.MethodGet, r.URL.Query().Get("api-version") != "2.0":
		http.Error(w, "bad request", http.StatusBadRequest)
	case audience == "", s.opts.Audience != "" && audience != s.opts.Audience:
		http.Error(w, "unexpected audience", http.StatusBadRequest)
	default:
		fmt.Fprintf(w, `{"count":1,"value":%q}`, s.Mint(audience))
	}
}

// Mint returns a new JWT, without counting as a request.
func (s *Server) Mint(audience string) string {
	now := time.Now()
	payload, err := json.Marshal(Claims{
		ID: rand.Text(), Issuer: Issuer, Subject: Subject, Audience: audience,
		IssuedAt: now.Unix(), NotBefore: now.Unix(), Expires: now.Add(cmp.Or(s.opts.Lifetime, 5*time.Minute)).Unix(),
	})
	if err != nil {
		panic(err)
	}
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"RS256","typ":"JWT"}`)) + "." + encode(payload)
	digest := sha256.Sum256([]byte(signed))
	signature, err := rsa.SignPKCS1v15(nil, s.key, crypto.SHA256, digest[:])
	if err != nil {
		panic(err)
	}
	return signed + "." + encode(signature)
}

// Verify returns the claims of a JWT that this server minted and that has not expired.
func (s *Server) Verify(jwt string) (Claims, error) {
	parts := strings.Split(jwt, ".")
	if len(parts) != 3 {
		return Claims{}, errors.New("not a JWT")
	}
	payload, payloadErr := base64.RawURLEncoding.DecodeString(parts[1])
	signature, signatureErr := base64.RawURLEncoding.DecodeString(parts[2])
	digest := sha256.Sum256([]byte(parts[0] + "." + parts[1]))
	var claims Claims
	err := errors.Join(payloadErr, signatureErr, json.Unmarshal(payload, &claims),
		rsa.VerifyPKCS1v15(&s.key.PublicKey, crypto.SHA256, digest[:], signature))
	if err == nil && time.Now().Unix() >= claims.Expires {
		err = errors.New("the JWT has expired")
	}
	return claims, err
}
