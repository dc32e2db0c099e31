package sources

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Login is plain data that proves an identity to a source: a Vault token, AWS
// keys, a Google token.
type Login struct {
	// Data is the source's own, and secret. It may be read back from disk by
	// a later release. See [Encode] and [Decode].
	Data json.RawMessage `json:"data,omitempty"`
	// Expires is the present end, with no margin, or zero if none is known.
	// It bounds whatever is issued with the login.
	Expires time.Time `json:"expires,omitzero"`
	// Subject says whose it is, such as a role's ARN. It is not secret.
	Subject string `json:"subject,omitempty"`
	// Unrepeatable says that it took a person or a single-use secret. The
	// daemon then keeps it, renews it even while unused, and stays running.
	Unrepeatable bool `json:"unrepeatable,omitempty"`
}

// Encode stores a source's own struct in a login.
func Encode[T any](login Login, data T) (Login, error) {
	var err error
	login.Data, err = json.Marshal(data)
	return login, err
}

// Decode returns what [Encode] stored.
func Decode[T any](login Login) (T, error) {
	var data T
	if json.Unmarshal(login.Data, &data) != nil {
		return data, fault.New(fault.LoginRequired, "the cached login is unreadable", "run `kube-cred forget --all --logins`")
	}
	return data, nil
}

// Format keeps the secret out of every fmt verb.
func (l Login) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "login of %q", l.Subject) }

// LogValue keeps the secret out of logs.
func (l Login) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(l)) }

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
	// Lease is what a [Revoker] needs to take the credential back.
	Lease string `json:"lease,omitempty"`
	// Subject says whose it is, where that differs from the login's.
	Subject string `json:"subject,omitempty"`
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

// Endpoint is where a cluster answers and how to trust it.
type Endpoint struct {
	Server string `json:"server,omitempty"`
	// CA is PEM. Without it, the system's roots apply.
	CA            string `json:"ca,omitempty"`
	TLSServerName string `json:"tlsServerName,omitempty"`
	ProxyURL      string `json:"proxyURL,omitempty"`
}
