package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"testing"
	"time"
)

// CA is a private certificate authority.
type CA struct {
	PEM string

	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCA returns an authority that nothing trusts yet.
func NewCA(tb testing.TB) *CA {
	tb.Helper()
	ca := &CA{key: newKey(tb), certificate: &x509.Certificate{
		Subject:   pkix.Name{CommonName: "test CA " + rand.Text()},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(24 * time.Hour),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}}
	ca.PEM = ca.sign(tb, ca.certificate, ca.key)
	return ca
}

// Issue returns a certificate that serves a loopback server, or a client with
// this name and these groups, for a day.
func (ca *CA) Issue(tb testing.TB, name string, groups ...string) Credential {
	tb.Helper()
	key := newKey(tb)
	return Credential{Key: encodeKey(tb, key), Certificate: ca.sign(tb, &x509.Certificate{
		Subject:   pkix.Name{CommonName: name, Organization: groups},
		NotBefore: ca.certificate.NotBefore, NotAfter: ca.certificate.NotAfter,
		DNSNames: []string{"localhost"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, key)}
}

func (ca *CA) sign(tb testing.TB, template *x509.Certificate, key *ecdsa.PrivateKey) string {
	tb.Helper()
	der, err := x509.CreateCertificate(rand.Reader, template, ca.certificate, key.Public(), ca.key)
	check(tb, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
}

func newKey(tb testing.TB) *ecdsa.PrivateKey {
	tb.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(tb, err)
	return key
}

func encodeKey(tb testing.TB, key *ecdsa.PrivateKey) string {
	tb.Helper()
	der, err := x509.MarshalECPrivateKey(key)
	check(tb, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der}))
}

// trusting returns a client that trusts only the CA and uses no proxy.
func trusting(ca string, certificates ...tls.Certificate) *http.Client {
	config := &tls.Config{RootCAs: x509.NewCertPool(), Certificates: certificates}
	config.RootCAs.AppendCertsFromPEM([]byte(ca))
	return &http.Client{Timeout: maxWait, Transport: &http.Transport{TLSClientConfig: config, DisableKeepAlives: true}}
}
