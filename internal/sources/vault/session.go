package vault

import (
	"context"
	"time"

	"github.com/kube-cred/kube-cred/internal/remote"
	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	lookupSelf = "auth/token/lookup-self"
	renewSelf  = "auth/token/renew-self"
	revokeSelf = "auth/token/revoke-self"
	// visibleMounts needs no policy, and spends no use.
	visibleMounts = "sys/internal/ui/mounts"
)

// session is a Vault token and what is known of it.
type session struct {
	Token string `json:"token"`
	// Accessor names the token in Vault's audit log.
	Accessor string `json:"accessor,omitempty"`
	// Given marks a token that the user supplied, which is never revoked.
	Given bool `json:"given,omitempty"`
	// Life is the number of seconds that a full renewal grants.
	Life      int  `json:"life,omitempty"`
	Renewable bool `json:"renewable,omitempty"`
	// Counted marks a token with a use limit, which upkeep must not spend.
	Counted bool `json:"counted,omitempty"`
	// SeesItself says that its policies allow [lookupSelf].
	SeesItself bool `json:"seesItself,omitempty"`
	// SecretID is an unwrapped secret id, kept because unwrapping works once.
	SecretID string `json:"secretID,omitempty"`
	// Last says that no login can follow this one.
	Last bool `json:"last,omitempty"`

	// These travel in the [sources.Login] itself.
	Expires      time.Time `json:"-"`
	Subject      string    `json:"-"`
	Unrepeatable bool      `json:"-"`
}

func sessionOf(login sources.Login) (session, error) {
	s, err := sources.Decode[session](login)
	s.Expires, s.Subject, s.Unrepeatable = login.Expires, login.Subject, login.Unrepeatable
	return s, err
}

func (s session) login() (sources.Login, error) {
	return sources.Encode(sources.Login{Expires: s.Expires, Subject: s.Subject, Unrepeatable: s.Unrepeatable}, s)
}

// renew returns the session with its new end. One that may not be renewed, or
// that has reached its maximum TTL, comes back with Renewable unset.
func (s session) renew(ctx context.Context, v *connection) (session, error) {
	if !s.Renewable || s.Counted {
		s.Renewable = false
		return s, nil
	}
	start := time.Now()
	secret, err := post(ctx, v.as(s.Token), renewSelf, struct {
		Increment int `json:"increment"`
	}{s.Life}, remote.Repeatable)
	if r, ok := refused(err); ok && !r.outage() && !r.deadToken() {
		s.Renewable = false
		return s, nil
	}
	if err != nil {
		return s, err
	}
	if secret.Auth == nil {
		return s, incomplete(renewSelf, "token")
	}
	granted := secret.Auth.LeaseDuration
	s.Expires, s.Renewable = start.Add(time.Duration(granted)*time.Second), granted >= s.Life
	return s, nil
}
