package gateway

import (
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

// newCertificate returns a CA in PEM and the one certificate that it will ever
// sign: its key is dropped here. The dates are wide because the end of the run
// is what ends both.
func newCertificate() (string, tls.Certificate, error) {
	var keys [2]*ecdsa.PrivateKey
	for i := range keys {
		var err error
		if keys[i], err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
			return "", tls.Certificate{}, err
		}
	}
	caKey, key := keys[0], keys[1]
	from, until := time.Now().AddDate(0, 0, -1), time.Now().AddDate(1, 0, 0)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-cred gateway CA"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true, KeyUsage: x509.KeyUsageCertSign,
	}
	caDER, err := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	if err == nil { // strict clients, such as Python's, want the key identifier that this adds
		ca, err = x509.ParseCertificate(caDER)
	}
	if err != nil {
		return "", tls.Certificate{}, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "kube-cred gateway"}, NotBefore: from, NotAfter: until,
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage:    x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, key.Public(), caKey)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: caDER})), tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}
