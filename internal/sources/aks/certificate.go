package aks

import (
	"crypto"
	"crypto/x509"
	"encoding/pem"

	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"
	"software.sslmate.com/src/go-pkcs12"
)

// parseCertificate reads PEM or PFX. Azure's library knows only PFX's old
// ciphers, and not those that OpenSSL 3 writes by default.
func parseCertificate(data []byte, password string) ([]*x509.Certificate, crypto.PrivateKey, error) {
	if block, _ := pem.Decode(data); block != nil {
		return azidentity.ParseCertificates(data, nil)
	}
	key, first, others, err := pkcs12.DecodeChain(data, password)
	if err != nil {
		return nil, nil, err
	}
	return append([]*x509.Certificate{first}, others...), key, nil
}
