package broker

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/loginstore"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// isOurs reports whether a stage's login is one that kube-cred makes and that lasts
// at its issuer. Any other is the user's own secret, or merely derived from it.
func (p *Plan) isOurs(stage int) bool {
	return p.isInteractive(stage) || p.Identity.Logins[stage].MakesLease
}

// restsOnOurs reports whether the plan draws on a login of the other's that is ours.
func (p *Plan) restsOnOurs(other *Plan) bool {
	for stage, login := range other.logins {
		if other.isOurs(stage) && slices.ContainsFunc(p.about.Needs, func(key cache.Key) bool { return key.Name == login.key.Name }) {
			return true
		}
	}
	return false
}

// heldCalls returns the latest call of each credential and login in memory.
func (b *Broker) heldCalls(matches func(Call) bool) (calls []Call) {
	for _, entry := range b.cache.List() {
		if call := *entry.Asker.(*Call); entry.Name != call.helper.key.Name && entry.Value.Endpoint == nil && matches(call) {
			calls = append(calls, call)
		}
	}
	slices.SortFunc(calls, func(x, y Call) int { return cmp.Compare(x.about.Label, y.about.Label) })
	return calls
}

// LogOut ends the call's logins, and all that rests on them or on the
// [sources.SavedLogin] of that key.
func (b *Broker) LogOut(ctx context.Context, call Call, savedLogin string) api.LogoutResult {
	answered := b.helpers.lastPlan(call.Plan)
	call.Plan = cmp.Or(answered, call.Plan)
	result := b.end(ctx, append([]Call{call}, b.heldCalls(func(other Call) bool {
		if saver, ok := other.Target.Source.(sources.LoginSaver); ok && savedLogin != "" {
			if saved := saver.SavedLogin(other.caller()); saved != nil && saved.Key == savedLogin {
				return true
			}
		}
		return other.restsOnOurs(call.Plan)
	})...))
	b.dropOtherAnswers(call, &result)
	unanswered := call.Identity.Helper != nil && answered == nil // so that its login's name is not known
	result.Unknown += b.savedLogins.Forget(call.place(), func(name, madeFor loginstore.Name) bool {
		return call.isStoredAs(name) || unanswered && call.isInteractive(0) && madeFor == call.about.Group
	})
	result.Kept = suppliedTo(call)
	return result
}

// runsProgram reports whether a helper program's answer decides the identity.
func (p *Plan) runsProgram() bool {
	_, isPlugin := p.Target.Source.(sources.Plugin)
	return isPlugin || p.Identity.Helper != nil
}

// dropOtherAnswers has the target's helper program asked again in every directory
// and shell. It revokes nothing, since those answers may be other identities.
func (b *Broker) dropOtherAnswers(call Call, into *api.LogoutResult) {
	if !call.runsProgram() {
		return
	}
	for _, other := range b.heldCalls(func(other Call) bool { return other.about.Group == call.about.Group && other.runsProgram() }) {
		b.dropCredential(other, into)
	}
	b.dropHelperAnswers(call.Plan)
}

// LogOutUnidentified is for a target whose secret can no longer be read, as when a
// used secret id was removed. It leaves any person's login, which is another identity's.
func (b *Broker) LogOutUnidentified(ctx context.Context, t *target.Target) api.LogoutResult {
	own := b.heldCalls(func(call Call) bool { return call.about.Group == groupOf(t) && !call.isInteractive(0) })
	return b.end(ctx, append(own, b.heldCalls(func(other Call) bool {
		return slices.ContainsFunc(own, func(call Call) bool { return other.restsOnOurs(call.Plan) })
	})...))
}

// LogOutAll ends every login, and empties the cache.
func (b *Broker) LogOutAll(ctx context.Context, c *caller.Caller) api.LogoutResult {
	kept := b.Supplied()
	result := b.end(ctx, b.heldCalls(func(Call) bool { return true }))
	result.Unknown += b.savedLogins.Forget(loginstore.PlaceOf(c), func(_, _ loginstore.Name) bool { return true })
	result.Kept = kept
	b.cache.DropAll(true)
	return result
}

// Supplied lists what the user gave for the credentials in memory.
func (b *Broker) Supplied() []sources.Supplied {
	return suppliedTo(b.heldCalls(func(Call) bool { return true })...)
}

func suppliedTo(calls ...Call) (all []sources.Supplied) {
	for _, call := range calls {
		if supplied := call.Identity.Supplied; supplied.What != "" && !slices.Contains(all, supplied) {
			all = append(all, supplied)
		}
	}
	return all
}

// ending is a login that has been taken out of the cache, with the leases that it obtained.
type ending struct {
	call   Call
	stage  int
	login  sources.Login
	leases []string
	// unopened says that it was saved, and was removed unread.
	unopened bool

	revoked bool
	err     error
}

// end first drops everything, so that an issuer's outage cannot keep a login alive here.
func (b *Broker) end(ctx context.Context, calls []Call) (result api.LogoutResult) {
	var endings []*ending
	byName := map[cache.Name]*ending{}
	for _, call := range calls {
		lease := b.dropCredential(call, &result)
		last := len(call.logins) - 1
		if lease != "" && last >= 0 && !call.isOurs(last) && byName[call.logins[last].key.Name] == nil {
			_, _, _ = b.login(ctx, call, last, time.Time{}) // to revoke with; its lack is reported
		}
		for stage, step := range call.logins {
			name := step.key.Name
			if call.isInteractive(stage) {
				name = call.newLoginName()
			}
			if byName[name] == nil {
				byName[name] = b.takeLogin(ctx, call, stage)
				endings = append(endings, byName[name])
			}
			if stage == last && lease != "" {
				byName[name].leases = append(byName[name].leases, lease)
			}
		}
		for _, key := range append([]cache.Key{call.discover.key}, call.about.Needs...) {
			b.cache.Drop(key, nil)
		}
	}
	if slices.ContainsFunc(endings, func(e *ending) bool {
		return e.isLive() && e.call.isOurs(e.stage) && e.call.logins[e.stage].key.Seal != nil
	}) {
		b.cache.ClearDisk() // where other targets' credentials of that login cannot be told apart
	}
	var revoking sync.WaitGroup
	for _, e := range endings {
		revoking.Go(func() { b.revoke(ctx, e) })
	}
	revoking.Wait()
	for _, e := range endings {
		e.report(&result)
	}
	return result
}

// take drops an entry, and returns its value, if it has one.
func (b *Broker) take(key cache.Key) (taken cache.Item[result]) {
	b.cache.Drop(key, func(item cache.Item[result]) bool {
		taken = item
		return false
	})
	return taken
}

func (b *Broker) dropCredential(call Call, into *api.LogoutResult) (lease string) {
	item := b.take(b.credentialRequest(call).Key)
	credential := item.Value.Credential
	if credential == nil {
		return ""
	}
	into.Dropped = append(into.Dropped, call.about.Label)
	for _, end := range []time.Time{item.Expires, credential.Expires, credential.Claims().End} { // a token can outlast its lease
		if !credential.Stored && end.After(into.ValidUntil) {
			into.ValidUntil = end
		}
	}
	return credential.Lease
}

func (b *Broker) takeLogin(ctx context.Context, call Call, stage int) *ending {
	e := &ending{call: call, stage: stage}
	var saved sources.Login
	if call.isInteractive(stage) { // before the cache, which it could fill again
		saved, e.unopened = b.savedLogins.Take(ctx, b.storedName(call), call.place())
	}
	if cached := b.take(call.logins[stage].key).Value.Login; cached != nil {
		e.login = *cached
	}
	if saved.Data != nil || saved.Renewal != "" {
		e.login, e.unopened = saved, false
	}
	return e
}

func (e *ending) isLive() bool { return e.login.Data != nil || e.login.Renewal != "" }

// revoke can reach only a source's last login. Earlier ones are another service's.
func (b *Broker) revoke(ctx context.Context, e *ending) {
	_, revocable := e.call.Target.Source.(sources.Revoker)
	switch ours := e.call.isOurs(e.stage); {
	case !revocable || e.stage != len(e.call.logins)-1 || !ours && len(e.leases) == 0:
	case e.isLive():
		done, err := b.run(ctx, e.call, stepKey{}, worker.Step{Kind: worker.Revoke, Login: e.login, Leases: e.leases})
		if e.revoked, e.err = err == nil && !done.Irrevocable, err; err != nil && ctx.Err() != nil {
			e.err = fault.New(fault.Unavailable, "its issuer did not answer in time", "")
		}
	case len(e.leases) > 0:
		e.err = fault.New(fault.LoginRequired, "the login that obtained them is no longer at hand", "")
	}
}

func (e *ending) report(into *api.LogoutResult) {
	if e.revoked {
		into.Leases = append(into.Leases, e.leases...)
	}
	switch {
	case e.unopened:
		into.Unknown++
	case e.call.isOurs(e.stage) && e.isLive():
		ended := api.EndedLogin{Identity: cmp.Or(e.login.Subject, e.call.about.Origin), Target: e.call.about.Label, Revoked: e.revoked}
		if e.err != nil {
			ended.Problem = fault.From(e.err)
		}
		into.Logins = append(into.Logins, ended)
	case e.err != nil:
		into.Problems = append(into.Problems, fault.From(fmt.Errorf("the leases of %s were not revoked, and last until they expire: %w", e.call.about.Label, e.err)))
	}
}
