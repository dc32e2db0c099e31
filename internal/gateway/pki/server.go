package pki

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"net"
	"slices"
	"sync"
)

// maxUserCAs is well within the signatures that Go checks for one chain.
const maxUserCAs = 32

// Server is a gateway's identity. Its certificate comes from a CA of its own,
// which any number of users' CAs can vouch for. Callers with different homes
// can therefore share a port, although it cannot tell them apart in time.
type Server struct {
	own  Authority
	leaf *x509.Certificate
	key  crypto.Signer

	mu sync.Mutex
	// crossCerts are its own CA as each user's CA signed it, oldest first.
	crossCerts []*x509.Certificate
}

// NewServer makes keys that never leave memory.
func NewServer() (s *Server, err error) {
	s = &Server{}
	if s.own, err = newAuthority("kube-cred gateway issuer", 0); err != nil {
		return nil, err
	}
	if s.key, err = newKey(); err != nil {
		return nil, err
	}
	leaf := template("kube-cred gateway")
	leaf.IPAddresses, leaf.KeyUsage, leaf.ExtKeyUsage = []net.IP{loopback}, x509.KeyUsageDigitalSignature, []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}
	s.leaf, err = s.own.sign(leaf, s.key.Public())
	return s, err
}

// OwnCA returns the PEM that verifies this server and no other.
func (s *Server) OwnCA() string { return s.own.PEM() }

// CrossSignWith makes the server verifiable by a user's CA too.
func (s *Server) CrossSignWith(ca Authority) error {
	crossCert, err := ca.sign(caTemplate(s.own.certificate.Subject.CommonName, 0), s.own.key.Public())
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.crossCerts = slices.DeleteFunc(s.crossCerts, func(old *x509.Certificate) bool { return bytes.Equal(old.AuthorityKeyId, crossCert.AuthorityKeyId) })
	s.crossCerts = append(s.crossCerts[max(0, len(s.crossCerts)+1-maxUserCAs):], crossCert)
	return nil
}

// Config returns what serves TLS with the present vouchers.
func (s *Server) Config() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) {
		s.mu.Lock()
		defer s.mu.Unlock()
		chain := [][]byte{s.leaf.Raw}
		for _, crossCert := range slices.Backward(s.crossCerts) {
			chain = append(chain, crossCert.Raw)
		}
		return &tls.Certificate{Certificate: chain, PrivateKey: s.key, Leaf: s.leaf}, nil
	}}
}
