package cache

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// flight is one fetch. Its results may be read once done is closed.
type flight[V any] struct {
	done   chan struct{}
	cancel context.CancelFunc
	begun  time.Time
	item   Item[V]
	err    error

	// These need Cache.mu. A fetch whose entry was dropped is orphaned, and
	// goes on only for its waiters.
	waiters  int
	orphaned bool
}

// wait reports whether the fetch ended. A limit counts from the fetch's
// beginning, so a source that hangs delays few calls. Zero means none.
func (f *flight[V]) wait(ctx context.Context, limit time.Duration) (answered bool, err error) {
	var late <-chan time.Time
	if limit > 0 {
		timer := time.NewTimer(min(limit-time.Since(f.begun), limit))
		defer timer.Stop()
		late = timer.C
	}
	select {
	case <-f.done:
		return true, f.err
	case <-late:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

func (c *Cache[V]) leave(f *flight[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f.waiters--
	f.cancelIfUnwanted()
}

// The methods below need Cache.mu.

func (f *flight[V]) cancelIfUnwanted() {
	if f.orphaned && f.waiters == 0 {
		f.cancel()
	}
}

// start returns the entry's fetch, which begins after delay if it is new.
func (c *Cache[V]) start(e *entry[V], delay time.Duration) *flight[V] {
	if e.flight != nil {
		return e.flight
	}
	f := &flight[V]{done: make(chan struct{}), begun: c.now()}
	if f.err = c.lifetime.Err(); f.err != nil {
		close(f.done)
		return f
	}
	ctx, cancel := context.WithCancel(c.lifetime)
	e.flight, f.cancel = f, cancel
	req, held := e.req, e.item
	c.fetches.Go(func() {
		defer close(f.done)
		defer cancel()
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
		}
		var previous *V
		if held != nil && c.now().Before(held.endAfterRefusal()) {
			previous = &held.Value
		}
		f.item, f.err = req.Fetch(ctx, previous)
		f.item.Fetched = c.now()
		if f.err == nil && !f.item.Fetched.Before(f.item.Expires) {
			f.err = fault.New(fault.Unavailable, "the source gave something that has already expired", "check this machine's clock")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		e.flight = nil
		if !f.orphaned && c.lifetime.Err() == nil {
			c.finishFetch(e, f)
		}
	})
	return f
}

func (c *Cache[V]) finishFetch(e *entry[V], f *flight[V]) {
	if f.err == nil {
		c.accept(e, f.item, f.begun)
		return
	}
	defer c.scheduleRefresh(e)
	now := c.now()
	if errors.Is(f.err, ErrAbandoned) {
		// The caller's identity may have changed. Only another call shows that it has not.
		if e.wanted = false; e.item == nil || !e.item.Unrepeatable {
			return
		}
	}
	e.failure = e.failure.after(f.err, now, rand.Float64())
	if e.item == nil {
		return
	}
	if isRefusal(f.err) {
		kept := *e.item
		kept.Grace = kept.endAfterRefusal()
		e.item = &kept
	}
	cause := fault.From(f.err)
	if isEnded(f.err) || !now.Before(e.item.end()) {
		c.log.Warn("refresh failed; the cached value is dropped", "target", e.req.About.Label, "code", int(cause.Code), "err", f.err, "hint", cause.Hint)
		e.item = nil
		c.store.delete(e.req.Key.Name)
		return
	}
	if e.item.Unrepeatable {
		e.failure.retryBefore(e.item.end())
	}
	c.log.Warn("refresh failed; the cached value is still served", "target", e.req.About.Label, "until", e.item.end(), "code", int(cause.Code), "err", f.err, "hint", cause.Hint)
}
