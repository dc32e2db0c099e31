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
// then assumed in turn. Its fields are for the [sources.Identity] ones of the
// same names.
type Chain struct {
	Origin      string
	Warnings    []string
	NeedsPerson bool
	MemoryOnly  bool
	// Offline says that the keys are at hand, as for [sources.Inputs.Offline].
	Offline bool

	cfg   *Config
	first provider
	roles []Role
}

// provider is where a chain's first keys come from.
type provider interface {
	fmt.Stringer
	identify(login *sources.Inputs)
	keys(ctx context.Context) (Keys, error)
}

func (cfg *Config) newChain(origin string, first provider, roles []Role) *Chain {
	chain := &Chain{Origin: origin, cfg: cfg, first: first, roles: roles}
	chain.NeedsPerson = chain.lastMFA() >= 0
	chain.MemoryOnly = chain.NeedsPerson
	switch first.(type) {
	case static:
		chain.Offline = len(roles) == 0
	case container, instance:
		chain.MemoryOnly = true
	}
	return chain
}

// Identify adds what decides the keys to a login's inputs. That is never the
// region, nor a profile that the chain does not use.
func (ch *Chain) Identify(login *sources.Inputs) {
	ch.first.identify(login)
	for _, role := range ch.roles {
		ch.cfg.IdentifyRole(login, role)
	}
}

// Keys obtains the keys with nobody to ask for an MFA code.
func (ch *Chain) Keys(ctx context.Context) (Keys, error) {
	login, err := ch.Login(ctx, sources.LoginRequest{})
	if err != nil {
		return Keys{}, err
	}
	return KeysOf(login)
}

// Login obtains the keys, which [KeysOf] reads back.
func (ch *Chain) Login(ctx context.Context, req sources.LoginRequest) (sources.Login, error) {
	if ch.NeedsPerson && req.Person == nil {
		return ch.extend(ctx, req.Previous)
	}
	keys, err := ch.first.keys(ctx)
	if _, onInstance := ch.first.(instance); onInstance && err != nil && req.Previous != nil {
		// It answered before, so this is an outage and not a machine without a role.
		return sources.Login{}, fault.New(fault.Unavailable, "the instance metadata service gave no keys", "check the instance's role")
	}
	if err != nil {
		return sources.Login{}, err
	}
	if keys.endsWithin(0) {
		return sources.Login{}, fault.New(fault.LoginRequired,
			fmt.Sprintf("the AWS keys from %s expired at %s", ch.first, keys.Expires.UTC().Format(time.RFC3339)), "log in to AWS again")
	}
	return ch.assumeFrom(ctx, 0, session{Keys: keys}, req.Person)
}

// extend does what can be done for an MFA login without a new code.
func (ch *Chain) extend(ctx context.Context, previous *sources.Login) (sources.Login, error) {
	if previous == nil {
		return sources.Login{}, fault.New(fault.LoginRequired, ch.Origin+" needs an MFA code",
			"run `kube-cred login` in a terminal, followed by this target's name or flags")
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
	return s.login(ch.NeedsPerson)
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
