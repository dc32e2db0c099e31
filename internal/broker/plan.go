package broker

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

// Plan is a target as one identity sees it: its steps, with their cache keys.
// It does not change, and callers with that identity share it.
type Plan struct {
	Target   *target.Target
	Identity sources.Identity

	logins   []keyed
	issue    keyed
	discover keyed
	about    cache.About
	// sourceTrace is what the source looked at, without the watched files.
	sourceTrace caller.Trace
}

type keyed struct {
	key cache.Key
	// inputs also covers the secrets that a sidecar leaves out of the key.
	inputs  cache.Name
	offline bool
	opaque  bool
}

// Plan identifies the caller for a target.
func (b *Broker) Plan(c *caller.Caller, t *target.Target) (*Plan, error) {
	c.Ignore(t.IgnoreEnv)
	identity, err := t.Source.Identify(c)
	if err != nil {
		return nil, err
	}
	p := &Plan{Target: t, Identity: identity, sourceTrace: c.Trace()}

	var watched sources.Inputs
	for _, path := range t.Watch {
		data, err := c.ReadFile(path)
		if err != nil { // a directory, or too large to read
			data = fmt.Append(nil, caller.StampOf(path))
		}
		watched.Add(path, string(data))
	}
	keys := chain{sidecar: b.options.Sidecar, memoryOnly: identity.MemoryOnly}.then("watch", &watched)
	for i := range identity.Logins {
		keys = keys.then("login", &identity.Logins[i])
		p.logins = append(p.logins, keys.keyed(&identity.Logins[i]))
		p.about.Needs = append(p.about.Needs, p.logins[i].key)
	}
	p.issue = keys.then("issue "+t.Refresh.String(), &identity.Issue).keyed(&identity.Issue)
	if identity.Discover != nil {
		p.discover = keys.then("discover", identity.Discover).keyed(identity.Discover)
	}
	p.about.Label, p.about.Origin, p.about.Group = t.Label(), identity.Origin, groupOf(t)
	return p, nil
}

// groupOf names a target apart from any identity.
func groupOf(t *target.Target) cache.Name {
	return sha256.Sum256([]byte(strings.Join(t.ExecArgs(true), "\x00")))
}

// chain hashes the inputs of successive steps. Records on disk are found and
// opened by what it derives, so a change here needs a migration.
type chain struct {
	sidecar, memoryOnly bool
	hasSecret           bool
	public, whole       [32]byte
}

func (c chain) then(label string, inputs *sources.Inputs) chain {
	var secrets sources.Inputs
	secrets.Add(inputs.Secrets()...)
	c.public = derive(c.public, label+"\x00"+string(inputs.Encoded()))
	c.whole = derive(derive(c.whole, string(c.public[:])), string(secrets.Encoded()))
	c.hasSecret = c.hasSecret || len(inputs.Secrets()) > 0
	return c
}

func (c chain) keyed(inputs *sources.Inputs) keyed {
	k := keyed{inputs: derive(c.whole, "name"), offline: inputs.Offline, opaque: inputs.Opaque()}
	k.key.Name = k.inputs
	switch {
	case c.sidecar:
		k.key.Name = derive(c.public, "name")
	case c.hasSecret && !c.memoryOnly:
		k.key.Seal = new(derive(c.whole, "seal"))
	}
	return k
}

func derive(key [32]byte, text string) [32]byte {
	mac := hmac.New(sha256.New, key[:])
	mac.Write([]byte(text))
	return [32]byte(mac.Sum(nil))
}

// minRedacted keeps a very short secret from cutting up ordinary words.
const minRedacted = 8

// redacted returns err without the identity's secrets. Sources quote none, but
// a server's reply might.
func (p *Plan) redacted(err error) error {
	flat := fault.From(err)
	for _, inputs := range append([]sources.Inputs{p.Identity.Issue}, p.Identity.Logins...) {
		for _, secret := range inputs.Secrets() {
			if secret = strings.TrimSpace(secret); len(secret) >= minRedacted {
				flat.Message = strings.ReplaceAll(flat.Message, secret, "[redacted]")
				flat.Hint = strings.ReplaceAll(flat.Hint, secret, "[redacted]")
			}
		}
	}
	return &fault.Error{Code: flat.Code, Message: flat.Message, Hint: flat.Hint, Final: flat.Final}
}
