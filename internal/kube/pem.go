package kube

import (
	"encoding/base64"
	"encoding/pem"
	"strings"
)

// PEM returns clean PEM from text that is PEM, or base64 of it, as people
// store it: wrapped, indented or with CRLF. It reports false for anything else.
func PEM(text string) (string, bool) {
	if !strings.Contains(text, "-----BEGIN ") {
		decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(text), ""))
		if err != nil {
			return "", false
		}
		text = string(decoded)
	}
	var rest, clean []byte
	for line := range strings.Lines(text) {
		rest = append(append(rest, strings.TrimSpace(line)...), '\n')
	}
	for {
		var block *pem.Block
		if block, rest = pem.Decode(rest); block == nil {
			return string(clean), len(clean) > 0
		}
		clean = append(clean, pem.EncodeToMemory(block)...)
	}
}

// CA is [PEM] for a certificate authority. It keeps only the certificates, so
// a key stored beside them never reaches a kubeconfig.
func CA(text string) (string, bool) {
	all, _ := PEM(text)
	var certificates []byte
	for block, rest := pem.Decode([]byte(all)); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			certificates = append(certificates, pem.EncodeToMemory(block)...)
		}
	}
	return string(certificates), len(certificates) > 0
}
