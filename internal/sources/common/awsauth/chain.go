package awsauth

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Chain is one way to keys: where the first come from, and the roles that are
// then assumed in turn.
type Chain struct {
	origin   string
	warnings []string
	cfg      *Config
	first    provider
	roles    []Role
}

// provider is where a chain's first keys come from.
type provider interface {
	fmt.Stringer
	identify(login *sources.Inputs)
	// keys gets the answer of the chain's helper, if it has one.
	keys(ctx context.Context, answer sources.Login) (Keys, error)
}

func (cfg *Config) newChain(origin string, first provider, roles []Role) *Chain {
	return &Chain{origin: origin, cfg: cfg, first: first, roles: roles}
}

// Identify makes the keys an identity's first login. What decides them is never
// the region, nor a profile that the chain does not use.
func (ch *Chain) Identify(id *sources.Identity) {
	var login sources.Inputs
	login.Add("aws")
	ch.first.identify(&login)
	for _, role := range ch.roles {
		ch.cfg.IdentifyRole(&login, role)
	}
	id.Origin, id.Warnings = ch.origin, append(id.Warnings, ch.warnings...)
	id.InteractiveLogin, id.TypedLogin, id.MemoryOnly, id.Supplied = ch.needsCode(), ch.needsCode(), ch.needsCode(), ch.supplied()
	switch first := ch.first.(type) {
	case static:
		login.Offline, id.LoginEnds = len(ch.roles) == 0, first.value.Expires
	case ssoRole:
		id.LoginEnds, _ = parseTime(first.token.ExpiresAt)
		id.LoginMayRenew = first.token.RefreshToken != ""
	case process:
		login.Offline, id.Helper = len(ch.roles) == 0, first.helper()
	case container:
		id.MemoryOnly = true
	case instance:
		id.MemoryOnly, id.Presumed = true, true
	}
	id.Logins = append(id.Logins, login)
}

// Account returns the account that the keys will be of, if that is known
// without asking AWS.
func (ch *Chain) Account() string {
	if len(ch.roles) > 0 {
		return AccountOf(ch.roles[len(ch.roles)-1].ARN)
	}
	switch first := ch.first.(type) {
	case ssoRole:
		return first.account
	case webIdentity:
		return AccountOf(first.role.ARN)
	case githubRole:
		return AccountOf(first.role.ARN)
	}
	return ""
}

// HomeRegion returns a region in the partition of the keys, or "" if nothing tells.
func (ch *Chain) HomeRegion(ctx context.Context) string {
	if len(ch.roles) > 0 {
		return HomeRegion(ch.roles[0].ARN)
	}
	switch first := ch.first.(type) {
	case ssoRole:
		return first.region
	case webIdentity:
		return HomeRegion(first.role.ARN)
	}
	return ch.cfg.Region(ctx)
}

func (ch *Chain) needsCode() bool { return ch.lastMFA() >= 0 }

// Login obtains the keys, which [KeysOf] reads back.
func (ch *Chain) Login(ctx context.Context, req sources.LoginRequest) (sources.Login, error) {
	if ch.needsCode() && req.Person == nil {
		return ch.extend(ctx, req.Previous)
	}
	keys, err := ch.first.keys(ctx, req.Parent)
	if _, onInstance := ch.first.(instance); onInstance && err != nil && req.Previous != nil {
		// It answered before, so this is an outage and not a machine without a role.
		return sources.Login{}, fault.New(fault.Unavailable, "the instance metadata service gave no keys", "check the instance's role")
	}
	if err != nil {
		return sources.Login{}, err
	}
	if err := keys.checkUnexpired(ch.first); err != nil {
		return sources.Login{}, err
	}
	return ch.assumeFrom(ctx, 0, session{Keys: keys}, req.Person)
}

// extend does what can be done for an MFA login without a new code.
func (ch *Chain) extend(ctx context.Context, previous *sources.Login) (sources.Login, error) {
	if previous == nil {
		return sources.Login{}, fault.New(fault.LoginRequired, ch.origin+" needs an MFA code",
			fault.LoginHint).Of(fault.InteractiveLogin)
	}
	s, err := sources.Decode[session](*previous)
	if err != nil {
		return sources.Login{}, err
	}
	if s.MFA == nil || s.MFA.endsWithin(time.Minute) {
		return *previous, nil
	}
	return ch.assumeFrom(ctx, ch.lastMFA()+1, session{Keys: *s.MFA, MFA: s.MFA}, nil)
}

func (ch *Chain) assumeFrom(ctx context.Context, start int, s session, person sources.Person) (sources.Login, error) {
	for i := start; i < len(ch.roles); i++ {
		keys, err := ch.cfg.assumeRole(ctx, s.Keys, ch.roles[i], person)
		if err != nil {
			return sources.Login{}, err
		}
		s.Keys = keys
		if i == ch.lastMFA() && i < len(ch.roles)-1 {
			s.MFA = &keys
		}
	}
	return s.login(ch.needsCode())
}

// lastMFA returns the index of the last role that takes a code, or -1.
func (ch *Chain) lastMFA() int {
	for i, role := range slices.Backward(ch.roles) {
		if role.mfaSerial != "" {
			return i
		}
	}
	return -1
}
