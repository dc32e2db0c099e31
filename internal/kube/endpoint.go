package kube

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Endpoint is where a cluster answers and how to trust it.
type Endpoint struct {
	Server string `json:"server,omitempty"`
	// CA is PEM. Without it, the system's roots apply.
	CA            string `json:"ca,omitempty"`
	TLSServerName string `json:"tlsServerName,omitempty"`
	ProxyURL      string `json:"proxyURL,omitempty"`
	// Namespace is the one that its context uses by default.
	Namespace string `json:"namespace,omitempty"`
	// Account is the cloud account that holds the cluster, if the source said.
	Account string `json:"account,omitempty"`
}

// ServerURL parses an API server's address, which may lack its scheme.
func ServerURL(server string) (*url.URL, error) {
	if !strings.Contains(server, "://") {
		server = "https://" + server
	}
	parsed, err := url.Parse(strings.TrimRight(server, "/"))
	if err != nil || parsed.Scheme != "https" || parsed.Hostname() == "" || parsed.User != nil || parsed.RawQuery != "" || parsed.Fragment != "" {
		return nil, fault.New(fault.Usage, "the server is not a plain https URL", "write it like https://kube.example.com:6443; clients send no credential over http")
	}
	return parsed, nil
}

// SameServer reports whether two addresses differ in spelling at most.
func SameServer(a, b string) bool {
	if a == b {
		return true
	}
	x, errX := ServerURL(a)
	y, errY := ServerURL(b)
	return errX == nil && errY == nil && strings.EqualFold(x.Hostname(), y.Hostname()) &&
		cmp.Or(x.Port(), "443") == cmp.Or(y.Port(), "443") && x.Path == y.Path
}
