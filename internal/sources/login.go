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
	// Owner is the issuer's lasting id for the person, which no renewal may change.
	Owner string `json:"owner,omitempty"`
	// Unrepeatable says that it took a person or a single-use secret. The
	// daemon then keeps it, renews it even while unused, and stays running.
	Unrepeatable bool `json:"unrepeatable,omitempty"`
	// Renewal is a secret that obtains the next login even after Expires, such
	// as a refresh token. It is for a first login that [Identity.InteractiveLogin],
	// which is then not Unrepeatable. It comes back as [LoginRequest.Renewal].
	Renewal string `json:"renewal,omitempty"`
	// RenewalMethod is what the source has learnt about sending Renewal, and comes
	// back with it.
	RenewalMethod string `json:"renewalMethod,omitempty"`
	// Unusable comes with a Renewal alone: the old one was spent and this is its
	// successor, but the rest of the answer was no good.
	Unusable *fault.Error `json:"unusable,omitempty"`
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
