package broker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/loginstore"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/target"
)

// leastLife is what a saved login must have left to be used without renewing.
const leastLife = 5 * time.Second

func (p *Plan) isInteractive(stage int) bool { return stage == 0 && p.Identity.InteractiveLogin }

// renewInteractiveLogin runs the step of a login that took a person, under its lock. What the
// step returns is stored before the cache sees it, as the cache may discard it.
func (b *Broker) renewInteractiveLogin(ctx context.Context, call Call, ask sources.LoginRequest, step func(context.Context, sources.LoginRequest) (sources.Login, error)) (sources.Login, error) {
	stored := b.storedName(call)
	lock, err := b.savedLogins.Lock(ctx, stored, call.place())
	if err != nil {
		return sources.Login{}, err
	}
	defer lock.Unlock()
	held := lock.Login
	if stored != call.newLoginName() { // a shared one may be another person's, and must not take over when this ends
		b.savedLogins.ForgetUnopened(call.shared, call.place())
	} else if call.Identity.Shared != nil && lock.Entry != call.logins[0].key.Name { // its tokens are of another first login
		held = sources.Login{Owner: held.Owner, Renewal: held.Renewal, RenewalMethod: held.RenewalMethod}
	}
	usable := held.Data != nil && (held.Expires.IsZero() || time.Until(held.Expires) > leastLife)
	if usable && (lock.Reloaded || held.Renewal == "" && ask.Previous == nil) {
		return withoutRenewal(held), nil
	}
	if ask.Renewal, ask.RenewalMethod = held.Renewal, held.RenewalMethod; ask.Renewal != "" {
		ctx = context.WithoutCancel(ctx) // its successor exists only in the answer
	} else if ask.Previous != nil && held.Data != nil {
		ask.Previous = &held // the cache's may be one that this has since replaced
	}
	login, err := step(ctx, ask)
	if fault.IsAbout(err, fault.EndedLogin) {
		if lock.End(); ask.Renewal != "" { // which says nothing of the token that it obtained before
			err = fault.From(err).Of(fault.InteractiveLogin)
		}
	}
	if lock.OpenErr != nil && fault.IsAbout(err, fault.InteractiveLogin) {
		return login, unopenedLogin(lock.OpenErr)
	} else if err != nil {
		lock.Fail(err)
		return login, err
	}
	if login.Owner = cmp.Or(login.Owner, held.Owner); held.Owner != "" && login.Owner != held.Owner {
		lock.End() // its refresh token is spent, and the successor is another person's
		return sources.Login{}, fault.New(fault.LoginRequired, "the provider renewed the login as another person", fault.LoginHint).Of(fault.InteractiveLogin)
	}
	if held.Renewal != "" || held.Data != nil && (!login.Expires.Equal(held.Expires) || !bytes.Equal(login.Data, held.Data)) {
		if err := lock.Save(ctx, login, call.loginTarget()); err != nil && !errors.Is(err, keyring.ErrNone) && !errors.Is(err, loginstore.ErrSuperseded) {
			b.options.Log.Warn("a login is only in memory", "target", call.about.Label, "why", err)
		}
	}
	if login.Unusable != nil {
		return sources.Login{}, login.Unusable
	}
	return withoutRenewal(login), nil
}

// unopenedLogin tells the person to unlock the keyring, which spares them a new login.
func unopenedLogin(why error) error {
	fix := "try again in a session that has your keyring"
	if errors.Is(why, keyring.ErrLocked) {
		fix = "unlock it and try again"
	}
	return fault.Wrap(fault.LoginRequired, why, "the saved login cannot be opened", fix+", or "+fault.LoginHint).Of(fault.InteractiveLogin)
}

func withoutRenewal(login sources.Login) sources.Login {
	login.Renewal, login.RenewalMethod = "", ""
	return login
}

// saveInteractiveLogin stores a person's new login. unsaved says why it is only in memory.
func (b *Broker) saveInteractiveLogin(call Call, login sources.Login) (unsaved error) {
	ctx, cancel := context.WithTimeout(context.Background(), minStepTimeout)
	defer cancel()
	b.savedLogins.Forget(call.place(), func(name, _ loginstore.Name) bool { return call.isStoredAs(name) })
	unsaved = b.savedLogins.Replace(ctx, call.newLoginName(), call.place(), login, call.loginTarget())
	for _, other := range call.others { // with any renewal of the old login that is under way
		b.cache.Drop(other, nil)
	}
	return unsaved
}

func (p *Plan) loginTarget() loginstore.Target {
	return loginstore.Target{ID: p.about.Group, Label: p.about.Label, Entry: p.logins[0].key.Name}
}

// interactiveReadiness goes by the latest renewal of the login that the call needs.
func (b *Broker) interactiveReadiness(call Call) api.Readiness {
	switch held, failure := b.savedLogins.Holds(b.storedName(call), call.place()); {
	case !held:
		return api.Readiness{State: api.NeedsLogin}
	case fault.IsOutage(failure) && fault.IsAbout(failure, fault.InteractiveLogin):
		return api.Readiness{State: api.Unknown, Problem: fault.From(failure)}
	case failure != nil && !fault.IsOutage(failure):
		return api.ReadinessAfter(failure)
	}
	return api.Readiness{State: api.Ready}
}

// withUnsaved marks the logins that are only in memory, and adds those whose
// token has left the cache.
func (b *Broker) withUnsaved(logins []api.Held) []api.Held {
	unsaved := b.savedLogins.Unsaved()
	slices.SortFunc(unsaved, func(x, y loginstore.Unsaved) int { return bytes.Compare(x.Name[:], y.Name[:]) })
	for _, login := range unsaved {
		i := slices.IndexFunc(logins, func(held api.Held) bool { return held.ID == idOf(login.Name) })
		if i < 0 {
			i = len(logins)
			logins = append(logins, api.Held{ID: idOf(login.Name), Target: login.Label, Identity: login.Subject, Expires: login.Expires.UTC().Truncate(time.Second)})
		}
		logins[i].Unsaved = login.Why.Error()
	}
	return logins
}

// ForgetSavedLogins removes those of a target, or all if it is nil, that the
// caller has on disk. The plan may be nil.
func (b *Broker) ForgetSavedLogins(c *caller.Caller, t *target.Target, p *Plan) {
	b.savedLogins.Forget(loginstore.PlaceOf(c), func(name, madeFor loginstore.Name) bool {
		return t == nil || madeFor == groupOf(t) || p != nil && p.isStoredAs(name)
	})
}
