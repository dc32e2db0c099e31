package awsauth

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"time"
)

// dpopClient proves with each request that it holds a P-256 key (RFC 9449).
type dpopClient struct {
	client *http.Client
	key    *ecdsa.PrivateKey
}

func (d dpopClient) Do(req *http.Request) (*http.Response, error) {
	const size = 32
	encode := base64.RawURLEncoding.EncodeToString
	point, err := d.key.PublicKey.Bytes() // 4, then x, then y
	if err != nil {
		return nil, err
	}
	header := fmt.Appendf(nil, `{"typ":"dpop+jwt","alg":"ES256","jwk":{"kty":"EC","crv":"P-256","x":%q,"y":%q}}`, encode(point[1:1+size]), encode(point[1+size:]))
	claims, err := json.Marshal(struct {
		ID       string `json:"jti"`
		Method   string `json:"htm"`
		URL      string `json:"htu"`
		IssuedAt int64  `json:"iat"`
	}{rand.Text(), req.Method, req.URL.String(), time.Now().Unix()})
	if err != nil {
		return nil, err
	}
	signed := encode(header) + "." + encode(claims)
	digest := sha256.Sum256([]byte(signed))
	r, s, err := ecdsa.Sign(rand.Reader, d.key, digest[:])
	if err != nil {
		return nil, err
	}
	req.Header.Set("DPoP", signed+"."+encode(append(r.FillBytes(make([]byte, size)), s.FillBytes(make([]byte, size))...)))
	return d.client.Do(req)
}
