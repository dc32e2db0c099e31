package kube

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"encoding/pem"
	"strings"
	"time"
)

// lastExpiry is in the year 6325. Much later times do not fit RFC 3339.
const lastExpiry = 1 << 37

// Claims are what a JWT or a certificate says of itself.
type Claims struct {
	End     time.Time
	Subject string
	// References are what kube-apiserver logs as the credential's id.
	References References
}

// Claims verifies nothing: the claims can only shorten a life, or label an entry.
func (c Credential) Claims() (claims Claims) {
	if block, _ := pem.Decode([]byte(c.Certificate)); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			sum := sha256.Sum256(leaf.Raw)
			claims = Claims{leaf.NotAfter, leaf.Subject.CommonName, References{"x509Sha256": hex.EncodeToString(sum[:])}}
		}
	}
	parts := strings.Split(c.Token, ".")
	if len(parts) != 3 {
		return claims
	}
	var jwt struct {
		Expiry  float64 `json:"exp"`
		Subject string  `json:"sub"`
		// ID is raw, so that one of the wrong type does not hide the expiry.
		ID json.RawMessage `json:"jti"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &jwt) != nil {
		return claims
	}
	if expiry := time.Unix(int64(jwt.Expiry), 0); jwt.Expiry > 0 && jwt.Expiry < lastExpiry && (claims.End.IsZero() || expiry.Before(claims.End)) {
		claims.End = expiry
	}
	var id string
	_ = json.Unmarshal(jwt.ID, &id)
	claims.Subject, claims.References = cmp.Or(claims.Subject, jwt.Subject), claims.References.With("jti", id)
	return claims
}
