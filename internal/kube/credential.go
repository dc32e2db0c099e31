// Package kube has what every part of kube-cred passes around: a cluster's
// credential and its endpoint.
package kube

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"log/slog"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Credential is a bearer token, or a client certificate with its key in PEM.
type Credential struct {
	Token       string `json:"token,omitempty"`
	Certificate string `json:"certificate,omitempty"`
	Key         string `json:"key,omitempty"`
	// Expires is the true end as the source states it, with no margin, or
	// zero. The daemon also applies a JWT's or certificate's own expiry, and
	// the login's.
	Expires time.Time `json:"expires,omitzero"`
	// Stored marks a secret that was read rather than issued. It is read again
	// after --refresh, and outlasts an outage of its source.
	Stored bool `json:"stored,omitempty"`
	// Lease is what its source needs to take the credential back.
	Lease string `json:"lease,omitempty"`
	// Subject says whose it is, where that differs from the login's.
	Subject string `json:"subject,omitempty"`
	// References go into a sidecar's audit log. The daemon adds those that the
	// token or certificate itself holds.
	References References `json:"references,omitempty"`
	// Endpoint is what the same read told of the cluster. EndpointProblem says
	// why that is incomplete, and matters only to those who need the endpoint.
	Endpoint        Endpoint     `json:"endpoint,omitzero"`
	EndpointProblem *fault.Error `json:"endpointProblem,omitempty"`
}

// Format keeps the secret out of every fmt verb.
func (c Credential) Format(f fmt.State, _ rune) {
	_, _ = fmt.Fprintf(f, "credential of %q", c.Subject)
}

// LogValue keeps the secret out of logs.
func (c Credential) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(c)) }

// Fingerprint names the credential without revealing it.
func (c Credential) Fingerprint() string {
	sum := sha256.Sum256([]byte(c.Token + c.Certificate))
	return hex.EncodeToString(sum[:])
}
