package fakeaws

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	dateLayout = "20060102T150405Z"
	maxAge     = 15 * time.Minute
)

// refusal is an error as AWS names it.
type refusal struct {
	status        int
	code, message string
}

func (r *refusal) Error() string { return r.code }

func forbid(code, message string) *refusal { return &refusal{http.StatusForbidden, code, message} }

// signature is what a request claims, in its query or its headers.
type signature struct {
	algorithm, credential, headers, value, date, sessionToken string
}

func signatureOf(r *http.Request) signature {
	if q := r.URL.Query(); q.Has("X-Amz-Signature") {
		return signature{q.Get("X-Amz-Algorithm"), q.Get("X-Amz-Credential"), q.Get("X-Amz-SignedHeaders"), q.Get("X-Amz-Signature"), q.Get("X-Amz-Date"), q.Get("X-Amz-Security-Token")}
	}
	algorithm, rest, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	parts := map[string]string{}
	for part := range strings.SplitSeq(rest, ",") {
		name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
		parts[name] = value
	}
	return signature{algorithm, parts["Credential"], parts["SignedHeaders"], parts["Signature"], r.Header.Get("X-Amz-Date"), r.Header.Get("X-Amz-Security-Token")}
}

// authenticate returns the keys that signed the request, and their region.
func (s *Server) authenticate(r *http.Request, body []byte, service string) (Keys, string, *refusal) {
	claim := signatureOf(r)
	scope := strings.Split(claim.credential, "/")
	date, err := time.Parse(dateLayout, claim.date)
	if claim.algorithm != "AWS4-HMAC-SHA256" || len(scope) != 5 || err != nil || !slices.Contains(strings.Split(claim.headers, ";"), "host") {
		return Keys{}, "", forbid("MissingAuthenticationToken", "Request is missing Authentication Token")
	}
	keys, known := s.keys[scope[0]]
	region := scope[2]
	switch {
	case !known || keys.SessionToken != claim.sessionToken:
		return Keys{}, "", forbid("InvalidClientTokenId", "The security token included in the request is invalid.")
	case !keys.Expires.IsZero() && !time.Now().Before(keys.Expires):
		return Keys{}, "", forbid("ExpiredToken", "The security token included in the request is expired")
	case time.Since(date).Abs() > maxAge:
		return Keys{}, "", forbid("SignatureDoesNotMatch", "Signature expired")
	case !servesRegion(r.Host, region):
		return Keys{}, "", forbid("SignatureDoesNotMatch", "Credential should be scoped to a valid region")
	}
	canonical := canonicalRequest(r, claim.headers, body)
	expected := []string{claim.date[:8], region, service, "aws4_request"}
	key := []byte("AWS4" + keys.Secret)
	for _, part := range expected {
		key = mac(key, part)
	}
	toSign := fmt.Sprintf("%s\n%s\n%s\n%x", claim.algorithm, claim.date, strings.Join(expected, "/"), sha256.Sum256([]byte(canonical)))
	if !slices.Equal(scope[1:], expected) || hex.EncodeToString(mac(key, toSign)) != claim.value {
		// Like AWS, this repeats the request with its session token.
		return Keys{}, "", forbid("SignatureDoesNotMatch", "The canonical string for this request should have been "+canonical)
	}
	return keys, region, nil
}

func servesRegion(host, region string) bool {
	return strings.HasPrefix(host, "127.0.0.1:") || strings.Contains(host, "."+region+".") || host == globalHost && region == "us-east-1"
}

func canonicalRequest(r *http.Request, signedHeaders string, body []byte) string {
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	query := r.URL.Query()
	query.Del("X-Amz-Signature")
	var pairs []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		pairs = append(pairs, escape(name)+"="+escape(query.Get(name)))
	}
	var headers strings.Builder
	for name := range strings.SplitSeq(signedHeaders, ";") {
		value := strings.Join(r.Header.Values(name), ",")
		if name == "host" {
			value = r.Host
		}
		headers.WriteString(name + ":" + strings.Join(strings.Fields(value), " ") + "\n")
	}
	path := strings.ReplaceAll(escape(r.URL.EscapedPath()), "%2F", "/")
	return fmt.Sprintf("%s\n%s\n%s\n%s\n%s\n%x", r.Method, path, strings.Join(pairs, "&"), &headers, signedHeaders, sha256.Sum256(body))
}

func mac(key []byte, text string) []byte {
	h := hmac.New(sha256.New, key)
	h.Write([]byte(text))
	return h.Sum(nil)
}
