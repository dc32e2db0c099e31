package awsauth

import (
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/credentials"

	"github.com/aws/aws-sdk-go-v2/aws"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Keys sign requests. The JSON names are those of credential_process.
type Keys struct {
	ID           string `json:"AccessKeyId"`
	Secret       string `json:"SecretAccessKey"`
	SessionToken string `json:"SessionToken,omitempty"`
	// Expires is zero if no end is known.
	Expires time.Time `json:"Expiration,omitzero"`
	// Subject says whose they are, and is not secret.
	Subject string `json:"-"`
}

// Format keeps the secret out of every fmt verb.
func (k Keys) Format(f fmt.State, _ rune) { _, _ = fmt.Fprintf(f, "keys of %q", k.Subject) }

// Credentials returns the keys as the SDK's signer takes them.
func (k Keys) Credentials() aws.Credentials {
	return aws.Credentials{AccessKeyID: k.ID, SecretAccessKey: k.Secret, SessionToken: k.SessionToken}
}

func (k Keys) endsWithin(d time.Duration) bool {
	return !k.Expires.IsZero() && time.Until(k.Expires) <= d
}

func (k Keys) checkUnexpired(origin fmt.Stringer) error {
	if k.endsWithin(0) {
		return fault.New(fault.LoginRequired, fmt.Sprintf("the AWS keys from %s expired at %s", origin, k.Expires.UTC().Format(time.RFC3339)), "log in to AWS again")
	}
	return nil
}

// Provider returns the keys as the SDK's clients take them.
func (k Keys) Provider() aws.CredentialsProvider {
	return credentials.StaticCredentialsProvider{Value: k.Credentials()}
}

// session is the data of a login.
type session struct {
	Keys Keys `json:"keys"`
	// MFA is the role session that took a code, where further roles follow it.
	// Those can be assumed again for as long as it lasts.
	MFA *Keys `json:"mfa,omitempty"`
}

func (s session) login(unrepeatable bool) (sources.Login, error) {
	return sources.Encode(sources.Login{Expires: s.Keys.Expires, Subject: s.Keys.Subject, Unrepeatable: unrepeatable}, s)
}

// Login returns the keys in the form that the daemon caches.
func (k Keys) Login() (sources.Login, error) { return session{Keys: k}.login(false) }

// KeysOf returns the keys of a login from this package.
func KeysOf(login sources.Login) (Keys, error) {
	s, err := sources.Decode[session](login)
	s.Keys.Subject = login.Subject
	return s.Keys, err
}
