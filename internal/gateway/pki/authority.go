// Package pki has the gateway's certificates, none of which is valid for
// anything but 127.0.0.1.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// Authority is a CA with its key.
type Authority struct {
	certificate *x509.Certificate
	key         crypto.Signer
}

var loopback = net.IPv4(127, 0, 0, 1).To4()

// template's dates are wide, because only removing a file or ending a process
// should end a certificate.
func template(name string) *x509.Certificate {
	return &x509.Certificate{Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().AddDate(0, 0, -7), NotAfter: time.Now().AddDate(30, 0, 0)}
}

// caTemplate admits one address, and a domain that cannot exist.
func caTemplate(name string, depth int) *x509.Certificate {
	ca := template(name)
	ca.IsCA, ca.BasicConstraintsValid, ca.KeyUsage = true, true, x509.KeyUsageCertSign
	ca.MaxPathLen, ca.MaxPathLenZero = depth, depth == 0
	ca.PermittedIPRanges = []*net.IPNet{{IP: loopback, Mask: net.CIDRMask(32, 32)}}
	ca.PermittedDNSDomains, ca.PermittedDNSDomainsCritical = []string{"invalid"}, true
	return ca
}

func newKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

func newAuthority(name string, depth int) (Authority, error) {
	key, err := newKey()
	if err != nil {
		return Authority{}, err
	}
	a := Authority{caTemplate(name+" "+rand.Text()[:8], depth), key}
	a.certificate, err = a.sign(a.certificate, key.Public())
	return a, err
}

// NewPair returns the key and the certificate of a new CA for a user, as PEM.
func NewPair() ([]byte, error) {
	ca, err := newAuthority("kube-cred gateway CA", 1)
	if err != nil {
		return nil, err
	}
	key, err := x509.MarshalPKCS8PrivateKey(ca.key)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), ca.PEM()...), nil
}

// ParseAuthority reads what [NewPair] wrote.
func ParseAuthority(pair []byte) (Authority, error) {
	loaded, err := tls.X509KeyPair(pair, pair)
	if err != nil {
		return Authority{}, err
	}
	return Authority{loaded.Leaf, loaded.PrivateKey.(crypto.Signer)}, nil
}

func (a Authority) sign(certificate *x509.Certificate, key crypto.PublicKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, certificate, a.certificate, key, a.key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der) // strict clients, such as Python's, want the key identifier that this adds
}

// PEM returns the CA's certificate.
func (a Authority) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: a.certificate.Raw}))
}
