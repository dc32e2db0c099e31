package vault

import (
	"cmp"
	"crypto/tls"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/text/pemtext"
)

const maxHostname = 253

// layout names the fields of a KV secret that hold each part of a credential.
type layout struct {
	token, server, ca, cert, key, kubeconfig string
}

func (l layout) validate() error {
	switch {
	case (l.cert == "") != (l.key == ""):
		return usage("--cert-field and --key-field go together", "give both, or neither")
	case l.cert != "" && l.token != DefaultTokenField:
		return usage("--token-field and --cert-field exclude each other", "a credential is a token or a certificate: leave one out")
	case l.kubeconfig != "" && l != layout{token: DefaultTokenField, server: DefaultServerField, ca: DefaultCAField, kubeconfig: l.kubeconfig}:
		return usage("--kubeconfig-field excludes the other field settings", "the kubeconfig supplies both credential and endpoint: leave them out")
	}
	return nil
}

// storedSecret is a KV secret, whose values are any JSON. Errors name its
// fields and never quote them.
type storedSecret struct {
	path   string
	fields map[string]any
}

func (s storedSecret) text(field, setting string) (string, error) {
	value, found := s.fields[field]
	if !found {
		names := slices.Sorted(maps.Keys(s.fields))
		return "", fault.New(fault.NotFound, fmt.Sprintf("the secret %s has no field %q", s.path, field),
			fmt.Sprintf("set %s to one of its fields: %.*s", setting, maxQuote, fmt.Sprintf("%q", names)))
	}
	text, isText := value.(string)
	if !isText {
		return "", s.malformed(field, setting, "text")
	}
	if text = strings.TrimSpace(strings.TrimPrefix(text, "\ufeff")); text == "" {
		return "", fault.New(fault.NotFound, fmt.Sprintf("the field %q of %s is empty", field, s.path), "store a value in it, or correct "+setting)
	}
	return text, nil
}

func (s storedSecret) malformed(field, setting, want string) error {
	return fault.New(fault.Usage, fmt.Sprintf("the field %q of %s is not %s", field, s.path, want), "correct the secret, or "+setting)
}

// pem returns a field as cleaned by [pemtext.Clean] or [pemtext.CA].
func (s storedSecret) pem(field, setting string, clean func(string) (string, bool)) (string, error) {
	text, err := s.text(field, setting)
	if err != nil {
		return "", err
	}
	pem, ok := clean(text)
	if !ok {
		return "", s.malformed(field, setting, "the right kind of PEM: "+pemtext.Problem(text))
	}
	return pem, nil
}

func (l layout) credential(s storedSecret) (kube.Credential, error) {
	if l.kubeconfig != "" {
		return l.fromKubeconfig(s)
	}
	read := l.bearerToken
	if l.cert != "" {
		read = l.keyPair
	}
	credential, err := read(s)
	if err != nil {
		return kube.Credential{}, err
	}
	var serverErr, caErr error
	credential.Endpoint.Server, serverErr = l.address(s, credential.Token)
	// A cluster with a public CA needs none, but a field that was asked for must exist.
	if value := s.fields[l.ca]; l.ca != DefaultCAField && l.ca != "" || value != nil && value != "" {
		credential.Endpoint.CA, caErr = s.pem(l.ca, "--ca-field", pemtext.CA)
	}
	if problem := cmp.Or(serverErr, caErr); problem != nil {
		credential.EndpointProblem = fault.From(problem)
	}
	return credential, nil
}

func (l layout) bearerToken(s storedSecret) (kube.Credential, error) {
	token, err := s.text(l.token, "--token-field")
	if err == nil && !isWord(token) {
		err = s.malformed(l.token, "--token-field", "one token: it has spaces, quotes or several lines")
	}
	return kube.Credential{Token: token}, err
}

func (l layout) keyPair(s storedSecret) (kube.Credential, error) {
	certificate, certErr := s.pem(l.cert, "--cert-field", pemtext.CA)
	key, keyErr := s.pem(l.key, "--key-field", pemtext.Clean)
	if err := cmp.Or(certErr, keyErr); err != nil {
		return kube.Credential{}, err
	}
	if _, err := tls.X509KeyPair([]byte(certificate), []byte(key)); err != nil {
		return kube.Credential{}, s.malformed(l.key, "--key-field", fmt.Sprintf("the unencrypted key of the certificate in %q", l.cert))
	}
	return kube.Credential{Certificate: certificate, Key: key}, nil
}

// address also takes a bare host, as GKE reports it. A token would pass for
// one, and must not end up in a kubeconfig.
func (l layout) address(s storedSecret, token string) (string, error) {
	text, err := s.text(l.server, "--server-field")
	if err != nil {
		return "", err
	}
	address := text
	if !strings.Contains(address, "://") {
		address = "https://" + address
	}
	u, err := url.Parse(address)
	if err != nil || text == token || u.Scheme != "https" && u.Scheme != "http" || u.Hostname() == "" || len(u.Hostname()) > maxHostname || u.User != nil {
		return "", s.malformed(l.server, "--server-field", "an address such as https://cluster.example.com:6443")
	}
	return address, nil
}

// fromKubeconfig takes YAML or JSON, base64 of either, or a nested object.
func (l layout) fromKubeconfig(s storedSecret) (kube.Credential, error) {
	var document []byte
	var err error
	if object, nested := s.fields[l.kubeconfig].(map[string]any); nested {
		document, err = json.Marshal(object)
	} else {
		var text string
		text, err = s.text(l.kubeconfig, "--kubeconfig-field")
		document = []byte(text)
		if decoded, err := base64.StdEncoding.DecodeString(text); err == nil {
			document = decoded
		}
	}
	if err != nil {
		return kube.Credential{}, err
	}
	credential, err := kubeconfig.Extract(document, "", nil)
	if err != nil {
		return kube.Credential{}, fmt.Errorf("the field %q of %s: %w", l.kubeconfig, s.path, err)
	}
	return credential, nil
}
