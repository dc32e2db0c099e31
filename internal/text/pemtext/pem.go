// Package pemtext reads certificates and keys as people store them.
package pemtext

import (
	"cmp"
	"crypto/x509"
	"encoding/asn1"
	"encoding/base64"
	"encoding/pem"
	"slices"
	"strings"
)

const pemBegin, pemEnd, pemDashes = "-----BEGIN ", "-----END ", "-----"

// unescaped undoes what JSON, shells and web forms do to line breaks.
var unescaped = strings.NewReplacer(`\\n`, " ", `\\r`, " ", `\n`, " ", `\r`, " ", `\/`, "/", `"`, " ", "'", " ")

// Clean returns clean PEM from text that is PEM, or base64 of it, as people store
// it: indented, quoted, with CRLF, or with its line breaks escaped, made spaces
// or lost. It reports false for anything else, and [Problem] says why.
func Clean(text string) (string, bool) {
	blocks, _ := readPEM(text)
	return encodePEM(blocks)
}

// CA is [Clean] for a certificate authority. It keeps only the certificates, so
// a key stored beside them never reaches a kubeconfig.
func CA(text string) (string, bool) {
	blocks, _ := readPEM(text)
	return encodePEM(slices.DeleteFunc(blocks, func(block *pem.Block) bool { return block.Type != "CERTIFICATE" }))
}

// Problem says why [Clean] or [CA] refused the text, and quotes none of it.
func Problem(text string) string {
	_, problem := readPEM(text)
	return cmp.Or(problem, "it holds a key or a request, and no certificate")
}

func encodePEM(blocks []*pem.Block) (string, bool) {
	var text []byte
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	return string(text), len(text) > 0
}

// readPEM returns the whole blocks, and what is wrong with any other.
func readPEM(text string) (blocks []*pem.Block, problem string) {
	for range 2 { // Terraform's base64encode is easily applied to what already is
		if decoded, ok := decodeBase64(text); ok {
			text = string(decoded)
		}
	}
	parts := strings.Split(text, pemBegin)
	if len(parts) == 1 {
		if _, err := x509.ParseCertificate([]byte(text)); err == nil {
			return []*pem.Block{{Type: "CERTIFICATE", Bytes: []byte(text)}}, ""
		}
		return nil, "it has no -----BEGIN line, and is not base64 of a text that has one"
	}
	for _, part := range parts[1:] {
		kind, rest, _ := strings.Cut(part, pemDashes)
		body, _, whole := strings.Cut(rest, pemEnd+kind+pemDashes)
		der, ok := decodeBase64(body)
		switch {
		case !whole:
			problem = "it is cut off before its -----END line"
		case strings.Contains(body, "ENCRYPTED"):
			problem = "it is encrypted"
		case !ok:
			problem = "between its -----BEGIN and -----END lines, characters are missing or are not base64"
		case !isWhole(der):
			problem = "between its -----BEGIN and -----END lines, some of it is missing, as when a line is lost or each + is made a space"
		default:
			blocks = append(blocks, &pem.Block{Type: kind, Bytes: der})
		}
	}
	return blocks, problem
}

// isWhole reports whether DER is as long as its own header says.
func isWhole(der []byte) bool {
	_, err := asn1.Unmarshal(der, &asn1.RawValue{})
	return err == nil
}

func decodeBase64(text string) ([]byte, bool) {
	decoded, err := base64.StdEncoding.DecodeString(strings.Join(strings.Fields(unescaped.Replace(text)), ""))
	return decoded, err == nil && len(decoded) > 0
}
