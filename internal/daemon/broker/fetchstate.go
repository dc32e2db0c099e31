package broker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// FetchObserver hears that a target's step has begun, and returns what to call
// with its outcome. The step is helper, login, issue or discover.
type FetchObserver func(target, step string) (ended func(error))

// FetchState is how a sidecar's target is doing.
type FetchState struct {
	// Tried is when its source was last asked, and zero if it never was.
	Tried time.Time
	// Failing says that the source gave nothing then.
	Failing bool
	// Fetched is zero if no credential is cached, or it is stale.
	Fetched time.Time
	// Expires is when callers would begin to fail, if the source gave nothing more.
	// It is zero if no credential is cached.
	Expires time.Time
	// LoginExpires is zero if no login is held, or it states no end.
	LoginExpires time.Time
}

// outcomes remembers how each step last went. The cache cannot: it soon forgets
// a failure that left it no value.
type outcomes struct {
	mu     sync.Mutex
	latest map[cache.Name]outcome
}

type outcome struct {
	at     time.Time
	failed bool
}

// note reports whether the step has succeeded after a failure.
func (o *outcomes) note(name cache.Name, failed bool) (recovered bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest == nil || len(o.latest) >= 2*cache.MaxEntries {
		o.latest = map[cache.Name]outcome{}
	}
	recovered = o.latest[name].failed && !failed
	o.latest[name] = outcome{time.Now(), failed}
	return recovered
}

func (o *outcomes) of(step stepKey) outcome {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.latest[step.key.Name]
}

// FetchState looks at memory, and fetches nothing.
func (b *Broker) FetchState(p *Plan) FetchState {
	p = cmp.Or(b.helpers.lastPlan(p), p)
	var latest outcome
	for _, step := range slices.Concat(p.logins, []stepKey{p.helper, p.issue, p.discover}) {
		// A step that succeeds with no network says nothing of the source.
		if o := b.outcomes.of(step); (o.failed || !step.offline) && o.at.After(latest.at) {
			latest = o
		}
	}
	issued := b.outcomes.of(p.issue)
	s := FetchState{Tried: cmp.Or(issued.at, latest.at), Failing: issued.failed || latest.failed, Expires: b.cache.ServedUntil(p.issue.key.Name)}
	if item, held := b.cache.Peek(p.issue.key.Name); held {
		s.Fetched = item.Fetched
	}
	if len(p.logins) > 0 {
		if item, held := b.cache.Peek(p.logins[len(p.logins)-1].key.Name); held {
			s.LoginExpires = item.Value.Login.Expires
		}
	}
	return s
}

// observe reports a fetch's beginning, and returns what reports its end.
func (b *Broker) observe(ctx context.Context, p *Plan, fetched stepKey, isRefresh bool) (ended func(error)) {
	step, began, tell := p.stepOf(fetched), time.Now(), func(error) {}
	if b.options.Observer != nil {
		tell = b.options.Observer(p.about.Label, step)
	}
	return func(err error) {
		if err != nil && (ctx.Err() != nil || errors.Is(err, cache.ErrAbandoned)) {
			tell(context.Canceled)
			return
		}
		if tell(err); b.options.Sidecar && b.outcomes.note(fetched.key.Name, err != nil) && step != "login" {
			b.options.Log.Info("fetches work again", "target", p.about.Label)
		}
		switch {
		case err == nil:
			b.options.Log.Debug("fetched", "target", p.about.Label, "step", step, "took", time.Since(began))
		case isRefresh: // the cache logs these, with what becomes of the value
		case step != "login": // a login's failure ends the step that needed it
			b.options.Log.Warn("fetch failed", "target", p.about.Label, "code", int(fault.From(err).Code), "err", err, "hint", fault.From(err).Hint)
		}
	}
}

func (p *Plan) stepOf(step stepKey) string {
	switch step.key.Name {
	case p.issue.key.Name:
		return "issue"
	case p.discover.key.Name:
		return "discover"
	case p.helper.key.Name:
		return "helper"
	}
	return "login"
}
