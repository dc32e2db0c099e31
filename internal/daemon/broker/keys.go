package broker

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"time"

	"github.com/kube-cred/kube-cred/internal/sources"
)

// keyChain hashes the inputs of successive steps. Records on disk are found and
// opened by what it derives, so a change here needs a migration.
type keyChain struct {
	sidecar, memoryOnly bool
	hasSecret           bool
	public, whole       [32]byte
}

func (c keyChain) then(label string, inputs *sources.Inputs) keyChain {
	var secrets sources.Inputs
	secrets.Add(inputs.Secrets()...)
	c.public = derive(c.public, label+"\x00"+string(inputs.Encoded()))
	if inputs.Directory() != "" {
		c.public = derive(c.public, inputs.Directory())
	}
	if c.sidecar { // whose keys never reach the disk
		for _, owner := range inputs.Owners() {
			c.public = derive(c.public, owner)
		}
	}
	c.whole = derive(derive(c.whole, string(c.public[:])), string(secrets.Encoded()))
	c.hasSecret = c.hasSecret || len(inputs.Secrets()) > 0
	return c
}

func (c keyChain) stepKey(inputs *sources.Inputs) stepKey {
	k := stepKey{inputs: derive(c.whole, "name"), offline: inputs.Offline, spendsSecret: inputs.SpendsSecret, makesLease: inputs.MakesLease}
	if k.directory = inputs.Directory(); k.directory != "" {
		k.anyDirectory = sha256.Sum256(inputs.Encoded())
	}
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

// AccessKey returns the [api.Access.Key] under a plan. With a helper, its latest
// answer adds to the end. An interactive login has none: whose it is, and whether
// it has been forgotten, shows in no variable or file of the caller's.
func (b *Broker) AccessKey(p *Plan) string {
	if p.Identity.InteractiveLogin {
		return ""
	}
	sum := derive(derive(p.issue.key.Name, string(p.discover.key.Name[:])), fmt.Sprintf("%q", p.Target.Endpoint))
	key := hex.EncodeToString(sum[:16])
	if answered := b.helpers.lastPlan(p); answered != nil {
		key += "." + idOf(answered.issue.key.Name)
	}
	return key
}

// PresentKey is [Broker.AccessKey] after a run of a helper that every call asks.
func (b *Broker) PresentKey(ctx context.Context, call Call) (string, error) {
	if helper := call.Identity.Helper; helper != nil && helper.EveryCall {
		if _, err := b.answered(ctx, call, time.Time{}); err != nil {
			return "", err
		}
	}
	return b.AccessKey(call.Plan), nil
}
