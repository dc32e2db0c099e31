// Package broker joins sources to the cache: it derives each step's key from
// the caller's identity, runs the steps that are missing, and decides how long
// their results last.
package broker

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/execcred"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/step"
)

const (
	// minStepTimeout lets a fetch finish for later callers, however hurried the first.
	minStepTimeout = 30 * time.Second
	// maxReplans bounds how often one call starts over because its files changed.
	maxReplans = 3
)

// Options configure a [Broker].
type Options struct {
	// CachePath is empty for a cache in memory alone.
	CachePath string
	// Sidecar says that every call is made as the daemon itself.
	Sidecar bool
	// Revoking makes the broker remember what [Broker.RevokeAll] needs.
	Revoking bool
	Log      *slog.Logger
}

// Broker is safe for concurrent use.
type Broker struct {
	options Options
	cache   *cache.Cache[result]
	healer  healer
	ledger  ledger
}

// result is what the cache holds, and what its records decode to. One field is set.
type result struct {
	Login      *sources.Login   `json:"login,omitempty"`
	Credential *kube.Credential `json:"credential,omitempty"`
	Endpoint   *kube.Endpoint   `json:"endpoint,omitempty"`
}

// New returns a broker, to be closed after use.
func New(options Options) *Broker {
	return &Broker{options: options, cache: cache.New[result](options.CachePath, options.Log)}
}

// Call is one caller's request for a planned target.
type Call struct {
	*Plan
	// Caller is only ever copied. Entries keep it for refreshing.
	Caller *caller.Caller
	Exec   execcred.Request
	// Timeout is the caller's own.
	Timeout time.Duration
	// Foreground is set if the target is [Broker.Attended].
	Foreground Foreground
}

// Foreground runs a [sources.Plugin] in the caller's process and returns its
// output. It fails with [cache.ErrAbandoned] if the caller has left.
type Foreground func(ctx context.Context, program, environ []string) (string, error)

func watchLeaving(run Foreground) (watched Foreground, left func() bool) {
	var gone atomic.Bool
	return func(ctx context.Context, program, environ []string) (string, error) {
		output, err := run(ctx, program, environ)
		gone.Store(errors.Is(err, cache.ErrAbandoned))
		return output, err
	}, gone.Load
}

// errChanged says that the caller's files changed around a step, so its result
// may be another identity's.
var errChanged = fmt.Errorf("the identity changed: %w", cache.ErrAbandoned)

// replanning runs work, and again with the caller's present identity whenever a
// fetch that it waited for was abandoned, unless by this very caller.
func replanning[T any](b *Broker, call Call, work func(Call) (T, error)) (T, error) {
	left := func() bool { return false }
	if call.Foreground != nil {
		call.Foreground, left = watchLeaving(call.Foreground)
	}
	for changes := 0; ; {
		value, err := work(call)
		if !errors.Is(err, cache.ErrAbandoned) || left() {
			return value, err
		}
		if errors.Is(err, errChanged) {
			if changes++; changes > maxReplans {
				return value, fault.New(fault.Other, "the files that decide the identity change with every fetch", "do not --watch a file that the helper rewrites each time")
			}
		}
		if call.Plan, err = b.Plan(call.Caller.Fresh(), call.Target); err != nil {
			return value, err
		}
	}
}

// request describes a step to the cache. pick finds that step in a plan.
//
// A step reads the caller's files some time after the key was derived from
// them. So the caller is identified again before and after, and a result that
// may belong to another identity is thrown away.
func (b *Broker) request(call Call, pick func(*Plan) keyed, fetch func(context.Context, *result) (cache.Item[result], error)) cache.Request[result] {
	wanted := pick(call.Plan)
	identify := func() (*Plan, bool) {
		p, err := b.Plan(call.Caller.Fresh(), call.Target)
		return p, err == nil && len(p.logins) == len(call.logins) && pick(p).key.Name == wanted.key.Name
	}
	req := cache.Request[result]{Key: wanted.key, Inputs: wanted.inputs, About: call.about, Fetch: fetch}
	if !b.options.Sidecar {
		req.Fetch = func(ctx context.Context, previous *result) (cache.Item[result], error) {
			before, same := identify()
			if !same {
				return cache.Item[result]{}, errChanged
			}
			item, err := fetch(ctx, previous)
			if _, same = identify(); !same || err == nil && !item.Unrepeatable && !before.sourceTrace.FilesUntouched() {
				return cache.Item[result]{}, errChanged
			}
			return item, err
		}
	}
	return req
}

// run runs one step as the caller.
func (b *Broker) run(ctx context.Context, call Call, how keyed, req step.Request) (result step.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(call.Timeout, minStepTimeout))
	defer cancel()
	c := call.Caller.Fresh()
	c.Ignore(call.Target.IgnoreEnv)
	if how.offline {
		result, err = step.Here(ctx, c, call.Target.Source, req)
	} else {
		environ, dir := c.Process()
		if how.opaque {
			environ = c.HelperEnv()
		}
		result, err = step.InChild(ctx, environ, dir, call.Target.Spec, req)
	}
	if err != nil {
		return result, call.redacted(err)
	}
	return result, nil
}

// Sweep forgets what has expired. Call it now and then.
func (b *Broker) Sweep() {
	b.cache.Sweep()
	b.healer.sweep(time.Now())
	b.ledger.sweep(time.Now())
}

// HoldsUnrepeatableLogin reports whether exiting would cost a person's time or
// a single-use secret.
func (b *Broker) HoldsUnrepeatableLogin() bool { return b.cache.HoldsUnrepeatable() }

// ReleaseDisk leaves the cache file to a successor.
func (b *Broker) ReleaseDisk() { b.cache.ReleaseDisk() }

// Close ends every fetch and waits for them.
func (b *Broker) Close() { b.cache.Close() }
