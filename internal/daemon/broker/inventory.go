package broker

import (
	"cmp"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/loginstore"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/target"
)

func idOf(name cache.Name) string { return hex.EncodeToString(name[:4]) }

// CredentialID returns the [api.Held.ID] of the plan's credential.
func (b *Broker) CredentialID(p *Plan) string {
	return idOf(cmp.Or(b.helpers.lastPlan(p), p).issue.key.Name)
}

// Inventory lists what is in memory, by target.
func (b *Broker) Inventory() (credentials, logins []api.Held) {
	credentials, logins = []api.Held{}, []api.Held{}
	entries := b.cache.List()
	slices.SortFunc(entries, func(x, y cache.Entry[result]) int {
		return cmp.Or(strings.Compare(x.About.Label, y.About.Label), strings.Compare(x.About.Location, y.About.Location), strings.Compare(idOf(x.Name), idOf(y.Name)))
	})
	for _, entry := range entries {
		held := api.Held{ID: idOf(entry.Name), Target: entry.About.Label, Location: entry.About.Location, Origin: entry.About.Origin, Expires: entry.Expires.UTC().Truncate(time.Second), Hits: entry.Hits, Unrepeatable: entry.Unrepeatable}
		if entry.Problem != nil {
			held.RefreshError = fault.From(entry.Problem)
		}
		switch value := entry.Value; {
		case value.Credential != nil:
			held.Identity = value.Credential.Subject
			credentials = append(credentials, held)
		case value.Login != nil:
			held.Identity = value.Login.Subject
			logins = append(logins, held)
		}
	}
	return credentials, b.withUnsaved(logins)
}

// Logins says which logins go when their credentials are forgotten.
type Logins int

// Those that cannot be repeated unaided go only with AllLogins.
const (
	NoLogins Logins = iota
	RepeatableLogins
	AllLogins
)

// ForgetPlan drops one identity's results for a target, and returns how many
// credentials went.
func (b *Broker) ForgetPlan(p *Plan, logins Logins) int {
	p = cmp.Or(b.helpers.lastPlan(p), p)
	if logins != NoLogins {
		b.dropLogins(p.about.Needs, logins == AllLogins)
		b.dropHelperAnswers(p)
	}
	b.cache.Drop(p.discover.key, nil)
	if b.cache.Drop(p.issue.key, nil) {
		return 1
	}
	return 0
}

// ForgetTarget drops what is in memory for a target, under any identity.
func (b *Broker) ForgetTarget(t *target.Target, logins Logins) int {
	group := groupOf(t)
	return b.forgetWhere(logins, func(entry cache.Entry[result]) bool { return entry.About.Group == group })
}

// ForgetID drops the credential with this id, and returns how many had it.
func (b *Broker) ForgetID(id string, logins Logins) int {
	return b.forgetWhere(logins, func(entry cache.Entry[result]) bool { return idOf(entry.Name) == id && entry.Value.Credential != nil })
}

// ForgetAll empties memory and disk.
func (b *Broker) ForgetAll(logins Logins) int {
	credentials, _ := b.Inventory()
	b.cache.DropAll(logins == AllLogins)
	return len(credentials)
}

func (b *Broker) forgetWhere(logins Logins, matches func(cache.Entry[result]) bool) (credentials int) {
	for _, entry := range b.cache.List() {
		if !matches(entry) {
			continue
		}
		if logins != NoLogins {
			b.dropLogins(entry.About.Needs, logins == AllLogins)
		}
		if entry.Value.Login == nil && b.cache.Drop(cache.Key{Name: entry.Name}, nil) && entry.Value.Credential != nil {
			credentials++
		}
	}
	return credentials
}

func (b *Broker) dropLogins(keys []cache.Key, unrepeatable bool) {
	for _, key := range keys {
		if unrepeatable {
			b.savedLogins.Forget(loginstore.Place{}, func(name, _ loginstore.Name) bool { return name == key.Name })
		}
		b.cache.Drop(key, func(held cache.Item[result]) bool { return held.Unrepeatable && !unrepeatable })
	}
}
