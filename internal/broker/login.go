package broker

import (
	"context"
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/step"
)

// Login returns whose the target's last login is, logging in unaided if need be.
func (b *Broker) Login(ctx context.Context, call Call) (subject string, err error) {
	return replanning(b, call, func(call Call) (string, error) {
		login, _, err := b.login(ctx, call, len(call.logins)-1)
		return login.Subject, err
	})
}

// AcceptLogin stores a first login that a person made, in place of any other.
func (b *Broker) AcceptLogin(call Call, login sources.Login) error {
	if len(call.logins) == 0 {
		return fault.New(fault.Usage, call.Target.Label()+" has no login", "use it without `kube-cred login`")
	}
	// What the old login obtained may be another person's.
	for _, entry := range b.cache.List() {
		if len(entry.About.Needs) > 0 && entry.About.Needs[0].Name == call.logins[0].key.Name {
			b.cache.Drop(cache.Key{Name: entry.Name}, nil)
		}
	}
	b.cache.Put(b.loginRequest(call, 0), loginItem(login, call.Target.Refresh, time.Now()))
	b.cache.Recover()
	return nil
}

// login returns a stage's login and when it was made. Stage -1 has none.
func (b *Broker) login(ctx context.Context, call Call, stage int) (sources.Login, time.Time, error) {
	if stage < 0 {
		return sources.Login{}, time.Now(), nil
	}
	item, err := b.cache.Get(ctx, b.loginRequest(call, stage))
	if err != nil {
		return sources.Login{}, time.Time{}, err
	}
	return *item.Value.Login, item.Fetched, nil
}

func (b *Broker) loginRequest(call Call, stage int) cache.Request[result] {
	pick := func(p *Plan) keyed { return p.logins[stage] }
	req := b.request(call, pick, func(ctx context.Context, previous *result) (cache.Item[result], error) {
		made, err := withLogin(ctx, b, call, stage-1, func(parent sources.Login) (step.Result, error) {
			ask := sources.LoginRequest{Stage: stage, Parent: parent}
			if previous != nil {
				ask.Previous = previous.Login
			}
			return b.run(ctx, call, call.logins[stage], step.Request{Kind: step.Login, LoginRequest: ask})
		})
		if err != nil {
			return cache.Item[result]{}, err
		}
		if stage == len(call.logins)-1 { // earlier ones are another service's
			b.remember(call, made.Login, kube.Credential{})
		}
		return loginItem(made.Login, call.Target.Refresh, time.Now()), nil
	})
	req.AwaitRefresh = true
	return req
}

// withLogin runs work with a stage's login. If work finds a cached login dead,
// as after a revocation, it logs in again and has one more try.
func withLogin[T any](ctx context.Context, b *Broker, call Call, stage int, work func(sources.Login) (T, error)) (done T, err error) {
	began := time.Now().Round(0)
	for retried := false; ; retried = true {
		login, made, err := b.login(ctx, call, stage)
		if err != nil {
			return done, err
		}
		done, err = work(login)
		if stage < 0 || retried || !made.Before(began) || !fault.Is(err, fault.LoginRequired) || errors.Is(err, errNoNewer) {
			return done, err
		}
		b.cache.Drop(call.logins[stage].key, func(held cache.Item[result]) bool { return held.Fetched.After(made) })
	}
}
