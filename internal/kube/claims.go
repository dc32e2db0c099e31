package kube

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"strings"
	"time"
)

// lastExpiry is in the year 6325. Much later times do not fit RFC 3339.
const lastExpiry = 1 << 37

// Claims returns what a JWT or a certificate says of its own end and subject.
// It verifies nothing: the claims can only shorten a life, or label an entry.
func (c Credential) Claims() (end time.Time, subject string) {
	if block, _ := pem.Decode([]byte(c.Certificate)); block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			end, subject = leaf.NotAfter, leaf.Subject.CommonName
		}
	}
	parts := strings.Split(c.Token, ".")
	if len(parts) != 3 {
		return end, subject
	}
	var jwt struct {
		Expiry  float64 `json:"exp"`
		Subject string  `json:"sub"`
	}
	payload, err := base64.RawURLEncoding.DecodeString(strings.TrimRight(parts[1], "="))
	if err != nil || json.Unmarshal(payload, &jwt) != nil {
		return end, subject
	}
	if expiry := time.Unix(int64(jwt.Expiry), 0); jwt.Expiry > 0 && jwt.Expiry < lastExpiry && (end.IsZero() || expiry.Before(end)) {
		end = expiry
	}
	return end, cmp.Or(subject, jwt.Subject)
}
