package broker

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// Plan is a target as one identity sees it: its steps, with their cache keys.
// It does not change, and callers with that identity share it.
//
// With a helper there are two: one that only leads to the helper's answer, and
// one for that answer, under which the other steps run.
type Plan struct {
	Target   *target.Target
	Identity sources.Identity

	helper   stepKey
	logins   []stepKey
	issue    stepKey
	discover stepKey
	about    cache.About
	// shared names the [sources.SharedLogin] in the store, and others its other first logins in the cache.
	shared cache.Name
	others []cache.Key
	// sourceTrace is what the source looked at, without the watched files.
	sourceTrace caller.Trace
	// root is the chain that all keys start from.
	root   keyChain
	answer *sources.Login
	// answered spares a cached call the hashing in [Plan.with].
	answered atomic.Pointer[Plan]
}

// stepKey is where the cache keeps a step's result, and how the step runs.
type stepKey struct {
	key cache.Key
	// inputs also covers the secrets that a sidecar leaves out of the key.
	inputs       cache.Name
	offline      bool
	spendsSecret bool
	makesLease   bool
	// directory is set for a helper program. anywhere is its key without the
	// directory.
	directory    string
	anyDirectory cache.Name
}

// Plan identifies the caller for a target.
func (b *Broker) Plan(c *caller.Caller, t *target.Target) (*Plan, error) {
	c.Ignore(t.IgnoreEnv)
	identity, err := t.Source.Identify(c)
	if err != nil {
		return nil, asLoginError(err)
	}
	p := &Plan{Target: t, Identity: identity, sourceTrace: c.Trace()}
	var watched sources.Inputs
	for _, path := range t.Watch {
		data, err := c.ReadFile(path)
		if err != nil { // a directory, or too large to read
			data = fmt.Append(nil, sys.StampOf(path))
		}
		watched.Add(path, string(data))
	}
	p.root = keyChain{sidecar: b.options.Sidecar, memoryOnly: identity.MemoryOnly || identity.Helper != nil}.then("watch", &watched)
	return p.withKeys(), nil
}

// For returns the plan with the same identity for one uid's copy of the target,
// whose source must be the same.
func (p *Plan) For(t *target.Target) *Plan {
	return (&Plan{Target: t, Identity: p.Identity, sourceTrace: p.sourceTrace, root: p.root}).withKeys()
}

func (p *Plan) withKeys() *Plan {
	p.about = cache.About{Label: p.Target.Label(), Location: p.Identity.Location, Origin: p.Identity.Origin, Group: groupOf(p.Target)}
	if spec := p.Target.Spec; spec.PerUID {
		p.about.Origin += fmt.Sprintf(", for uid %d", spec.UID)
	}
	keys := p.root
	if helper := p.Identity.Helper; helper != nil {
		keys = keys.then("helper", &helper.Inputs)
		p.helper = keys.stepKey(&helper.Inputs)
	}
	p.deriveKeys(keys)
	return p
}

// with returns the plan for an answer of the helper.
func (p *Plan) with(answer sources.Login) *Plan {
	if known := p.answered.Load(); known != nil && known.isFor(answer) {
		return known
	}
	answered := &Plan{Target: p.Target, Identity: p.Identity, helper: p.helper, about: p.about, sourceTrace: p.sourceTrace, answer: &answer}
	inputs := sources.Inputs{OpaqueToken: p.Identity.Helper.EveryCall}
	if inputs.AddSecret(string(answer.Data)); p.root.sidecar { // which leaves secrets out
		inputs.Add(string(p.helper.key.Name[:]))
	}
	answered.deriveKeys(p.root.then("answer", &inputs))
	p.answered.Store(answered)
	return answered
}

func (p *Plan) isFor(answer sources.Login) bool { return bytes.Equal(p.answer.Data, answer.Data) }

func (p *Plan) deriveKeys(keys keyChain) {
	identity := &p.Identity
	if p.about.Needs = nil; identity.Helper != nil {
		p.about.Needs = []cache.Key{p.helper.key}
	}
	if shared := identity.Shared; shared != nil {
		keyOf := func(login *sources.Inputs) cache.Key { return keys.then("login", login).stepKey(login).key }
		for i := range shared.Others {
			p.others = append(p.others, keyOf(&shared.Others[i]))
		}
		p.shared = keyOf(&shared.Inputs).Name
		p.about.Needs = append(append(p.about.Needs, cache.Key{Name: p.shared}), p.others...) // so that all end together
	}
	for i := range identity.Logins {
		keys = keys.then("login", &identity.Logins[i])
		p.logins = append(p.logins, keys.stepKey(&identity.Logins[i]))
		p.about.Needs = append(p.about.Needs, p.logins[i].key)
	}
	issue := "issue " + p.Target.Refresh.String()
	if spec := p.Target.Spec; spec.PerUID {
		issue += fmt.Sprintf(" for uid %d", spec.UID)
	}
	p.issue = keys.then(issue, &identity.Issue).stepKey(&identity.Issue)
	if identity.Discover != nil {
		p.discover = keys.then("discover", identity.Discover).stepKey(identity.Discover)
	}
}

// TargetID names a target apart from any identity. The plan may be nil.
func TargetID(t *target.Target, p *Plan) cache.Name {
	if p != nil {
		return p.about.Group
	}
	return groupOf(t)
}

// groupOf names a target apart from any identity.
func groupOf(t *target.Target) cache.Name {
	return sha256.Sum256([]byte(strings.Join(t.ExecArgs(true), "\x00")))
}
