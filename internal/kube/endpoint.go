package kube

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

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
	// Created is about when the cluster began to serve, in Unix seconds, if its source tells.
	Created int64 `json:"made,omitempty"`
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

// SameCluster reports whether both have one address and a CA in common. A
// cluster that rotates its CA lists the old and the new for a while.
func (e Endpoint) SameCluster(other Endpoint) bool {
	if !SameServer(e.Server, other.Server) {
		return false
	}
	return e.CA == other.CA || slices.ContainsFunc(strings.Split(e.CA, "-----BEGIN ")[1:], func(block string) bool { return strings.Contains(other.CA, block) })
}

// ReadyAfter estimates [Endpoint.Created] from when a cloud began to create a
// cluster, which takes about ten minutes. Zero stays zero.
func ReadyAfter(begun time.Time) int64 {
	if begun.IsZero() {
		return 0
	}
	return begun.Add(10 * time.Minute).Unix()
}
