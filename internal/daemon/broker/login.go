package broker

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Login returns the identity of the target's last login. It logs in if that is
// needed and takes no person.
func (b *Broker) Login(ctx context.Context, call Call) (subject string, err error) {
	return withReplan(ctx, b, call, func(call Call) (string, error) {
		login, _, err := b.login(ctx, call, len(call.logins)-1, time.Time{})
		return login.Subject, err
	})
}

// AcceptLogin stores a first login that a person made, in place of any other.
// answer is that of the target's helper, if it has one. unsaved says why the
// login is only in memory.
func (b *Broker) AcceptLogin(call Call, login sources.Login, answer *sources.Login) (unsaved string, err error) {
	if len(call.logins) == 0 || (answer == nil) != (call.Identity.Helper == nil) {
		return "", fault.New(fault.Usage, call.Target.Label()+" has no such login", "use it without `kube-cred login`, or install kube-cred and kube-credd from one release")
	}
	if answer != nil {
		b.cache.Put(b.helperRequest(call), answerItem(*answer, call.Target.Refresh, time.Now()))
		call.Plan = b.helpers.use(call.Plan, *answer)
	}
	if call.isInteractive(0) {
		if err := b.saveInteractiveLogin(call, login); err != nil {
			unsaved = err.Error()
		}
	}
	// What the old login obtained may be another person's.
	first := call.logins[0].key.Name
	for _, entry := range b.cache.List() {
		if slices.ContainsFunc(entry.About.Needs, func(key cache.Key) bool { return key.Name == first }) && entry.Name != call.helper.key.Name {
			b.cache.Drop(cache.Key{Name: entry.Name}, nil)
		}
	}
	b.cache.Put(b.loginRequest(call, 0), loginItem(withoutRenewal(login), call.Target.Refresh, time.Now()))
	b.cache.ResetFailures()
	return unsaved, nil
}

// login returns a stage's login, no older than since, and when it was made.
// Stage -1 has the helper's answer, or nothing.
func (b *Broker) login(ctx context.Context, call Call, stage int, since time.Time) (sources.Login, time.Time, error) {
	if stage < 0 {
		return *cmp.Or(call.answer, &sources.Login{}), time.Now(), nil
	}
	req := b.loginRequest(call, stage)
	req.Since = since
	item, err := b.cache.Get(ctx, req)
	if err != nil {
		return sources.Login{}, time.Time{}, err
	}
	return *item.Value.Login, item.Fetched, nil
}

func (b *Broker) loginRequest(call Call, stage int) cache.Request[result] {
	pick := func(p *Plan) stepKey { return p.logins[stage] }
	req := b.request(call, pick, func(ctx context.Context, from attempt) (cache.Item[result], error) {
		made, err := withLogin(ctx, b, call, stage-1, func(parent sources.Login) (sources.Login, error) {
			ask := sources.LoginRequest{Stage: stage, Parent: parent, RenewOnly: from.renewOnly}
			if from.previous != nil {
				ask.Previous = from.previous.Login
			}
			step := func(ctx context.Context, ask sources.LoginRequest) (sources.Login, error) {
				made, err := b.run(ctx, call, call.logins[stage], worker.Step{Kind: worker.Login, LoginRequest: ask})
				return made.Login, err
			}
			if call.isInteractive(stage) {
				return b.renewInteractiveLogin(ctx, call, ask, step)
			}
			return step(ctx, ask)
		})
		if err != nil {
			return cache.Item[result]{}, asLoginError(err)
		}
		if stage == len(call.logins)-1 { // earlier ones are another service's
			b.remember(call, made, kube.Credential{})
		}
		return loginItem(made, call.Target.Refresh, time.Now()), nil
	})
	req.AwaitRefresh = true
	return req
}

// withLogin runs work with a stage's login. If work wants a new login, it makes
// one and has one more try. The old one goes only if its issuer has called it
// dead: another service may be wrong about it.
func withLogin[T any](ctx context.Context, b *Broker, call Call, stage int, work func(sources.Login) (T, error)) (done T, err error) {
	began := time.Now().Round(0)
	login, made, err := b.login(ctx, call, stage, time.Time{})
	if err != nil {
		return done, err
	}
	if done, err = work(login); !fault.Is(err, fault.LoginRequired) || errors.Is(err, errNoNewer) {
		return done, err
	}
	dead := fault.IsAbout(err, fault.EndedLogin) && stage >= 0 && stage == len(call.logins)-1
	if dead {
		b.savedLogins.EndDead(call.logins[stage].key.Name, login)
		b.cache.Drop(call.logins[stage].key, func(held cache.Item[result]) bool { return held.Fetched.After(made) })
	}
	if stage < 0 || !made.Before(began) || login.Unrepeatable && !dead {
		return done, err
	}
	next, _, nextErr := b.login(ctx, call, stage, made.Add(time.Nanosecond))
	switch {
	case nextErr == nil && (dead || !bytes.Equal(next.Data, login.Data)):
		return work(next)
	case nextErr != nil && dead && !fault.IsOutage(nextErr):
		return done, cache.Ended(nextErr)
	case nextErr != nil && (dead || errors.Is(nextErr, cache.ErrAbandoned)):
		return done, nextErr
	}
	return done, err
}
