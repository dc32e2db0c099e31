package portserver

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"strings"
	"time"
)

const (
	// tokenLife is short because client-go runs the plugin, which brings back a
	// gateway that was killed, only once its token has expired.
	tokenLife = 200 * time.Millisecond
	// tokenGrace is how much longer a token is accepted, for a request that was
	// slow to leave.
	tokenGrace = 30 * time.Second

	tokenPrefix = "kube-cred-gateway."
	claimsSize  = 16
)

// tokens name a session and an expiry, under a key that ends with the process.
type tokens struct{ key []byte }

func (t tokens) seal(claims []byte) []byte {
	mac := hmac.New(sha256.New, t.key)
	mac.Write(claims)
	return mac.Sum(claims)
}

func (t tokens) issue(session uint64, expires time.Time) string {
	claims := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, session), uint64(expires.UnixMilli()))
	return tokenPrefix + base64.RawURLEncoding.EncodeToString(t.seal(claims))
}

// session returns the one that a token names, even if it has expired, or else 0.
func (t tokens) session(token string, now time.Time) (id uint64, valid bool) {
	sealed, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(token, tokenPrefix))
	if err != nil || len(sealed) < claimsSize || !hmac.Equal(sealed, t.seal(sealed[:claimsSize:claimsSize])) {
		return 0, false
	}
	expires := time.UnixMilli(int64(binary.BigEndian.Uint64(sealed[8:])))
	return binary.BigEndian.Uint64(sealed), now.Before(expires.Add(tokenGrace))
}

// execCredential is written by hand, since Kubernetes' own type drops the
// fraction of a second that its clients read. Nothing in it needs escaping.
func execCredential(apiVersion, token string, expires time.Time) string {
	return `{"kind":"ExecCredential","apiVersion":"` + apiVersion + `","spec":{"interactive":false},"status":{"expirationTimestamp":"` +
		expires.UTC().Format("2006-01-02T15:04:05.000Z") + `","token":"` + token + "\"}}\n"
}
