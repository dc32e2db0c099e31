package broker

import (
	"slices"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/loginstore"
)

// A [sources.SharedLogin] is stored once, under a name of its own. Earlier releases
// stored a login under each first login's name, and those may be different
// people's. So such a login serves only the targets that it was made for, and no
// call has two to choose from: a new login removes them all.

func (call Call) place() loginstore.Place { return loginstore.PlaceOf(call.Caller.Fresh()) }

// newLoginName is where the store keeps a login that the person makes now.
func (p *Plan) newLoginName() cache.Name {
	if p.Identity.Shared != nil {
		return p.shared
	}
	return p.logins[0].key.Name
}

// storedName is where the store has the call's interactive login, if it has one.
// A file of an earlier release beside a shared login is the later of the two,
// made after a downgrade, unless this process has the shared one.
func (b *Broker) storedName(call Call) cache.Name {
	own := call.logins[0].key.Name
	if call.Identity.Shared == nil || !b.savedLogins.InMemory(call.shared) && b.savedLogins.Has(own, call.place()) {
		return own
	}
	return call.shared
}

// isStoredAs reports whether this release or an earlier one may keep the plan's login under the name.
func (p *Plan) isStoredAs(name cache.Name) bool {
	return p.isInteractive(0) && (name == p.logins[0].key.Name || name == p.newLoginName() || slices.ContainsFunc(p.others, func(key cache.Key) bool { return key.Name == name }))
}
