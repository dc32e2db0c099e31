package cache

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

type entry[V any] struct {
	req  Request[V]
	item *Item[V]
	// refreshAt is zero if the item is left to lapse.
	refreshAt time.Time
	// wanted says that the item was asked for again since it was fetched.
	wanted   bool
	hits     int
	lastUsed time.Time
	failure  failure
	flight   *flight[V]
	timer    *time.Timer
}

// failure is a run of failed fetches.
type failure struct {
	err     error
	count   int
	at      time.Time
	retryAt time.Time
	// final says that err is the answer until retryAt.
	final bool
}

// flight is one fetch. Its results may be read once done is closed.
type flight[V any] struct {
	done    chan struct{}
	started time.Time
	item    Item[V]
	err     error
}

// wait reports whether the fetch ended. A caller that holds a stand-in waits
// only while the fetch is young, so a source that hangs delays few calls.
func (f *flight[V]) wait(ctx context.Context, hasStale bool) (answered bool, err error) {
	var impatient <-chan time.Time
	if hasStale {
		timer := time.NewTimer(staleWait - time.Since(f.started))
		defer timer.Stop()
		impatient = timer.C
	}
	select {
	case <-f.done:
		return true, f.err
	case <-impatient:
		return false, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// The methods below need Cache.mu.

func (c *Cache[V]) entryFor(req Request[V]) *entry[V] {
	e := c.entries[req.Key.Name]
	if e == nil {
		if len(c.entries) >= MaxEntries {
			c.evict()
		}
		e = &entry[V]{item: c.load(req.Key)}
		c.entries[req.Key.Name] = e
		if e.item != nil {
			e.refreshAt = refreshAt(e.item.Fetched, e.item.Expires, rand.Float64())
		}
	}
	if e.req.Inputs != req.Inputs {
		e.failure = failure{}
	}
	e.req, e.lastUsed = req, c.now()
	return e
}

// load returns the item on disk, or nil.
func (c *Cache[V]) load(key Key) *Item[V] {
	var item Item[V]
	if plain := c.store.load(key); plain == nil || json.Unmarshal(plain, &item) != nil {
		return nil
	}
	return &item
}

// decide answers a call, or returns a fetch to wait for. An item that comes
// with a fetch may stand in for it.
func (c *Cache[V]) decide(e *entry[V]) (Item[V], *flight[V], error) {
	now := e.lastUsed
	if e.item == nil || !now.Before(e.item.end()) {
		if e.failure.final && now.Before(e.failure.retryAt) {
			return Item[V]{}, nil, e.failure.err
		}
		return Item[V]{}, c.start(e, callerDelay(e.failure, now)), nil
	}
	e.hits++
	if !e.wanted {
		e.wanted = true
		c.arm(e)
	}
	expired := !now.Before(e.item.Expires)
	due := !e.req.Attended && !e.refreshAt.IsZero() && !now.Before(e.refreshAt)
	if !expired && !due || now.Before(e.failure.retryAt) {
		return *e.item, nil, nil
	}
	f := c.start(e, 0)
	if !expired && (!e.req.AwaitRefresh || e.failure.count > 0) {
		f = nil
	}
	return *e.item, f, nil
}

// start returns the entry's fetch, which begins after delay if it is new.
func (c *Cache[V]) start(e *entry[V], delay time.Duration) *flight[V] {
	if e.flight != nil {
		return e.flight
	}
	f := &flight[V]{done: make(chan struct{}), started: time.Now()}
	if f.err = c.lifetime.Err(); f.err != nil {
		close(f.done)
		return f
	}
	e.flight = f
	req, held := e.req, e.item
	c.fetches.Go(func() {
		defer close(f.done)
		if delay > 0 {
			select {
			case <-time.After(delay):
			case <-c.lifetime.Done():
			}
		}
		var previous *V
		if held != nil && c.now().Before(held.Expires) {
			previous = &held.Value
		}
		f.item, f.err = req.Fetch(c.lifetime, previous)
		f.item.Fetched = c.now()
		if f.err == nil && !f.item.Fetched.Before(f.item.Expires) {
			f.err = fault.New(fault.Unavailable, "the source gave something that has already expired", "check this machine's clock")
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		e.flight = nil
		if c.entries[req.Key.Name] == e && c.lifetime.Err() == nil {
			c.land(e, f)
		}
	})
	return f
}

func (c *Cache[V]) land(e *entry[V], f *flight[V]) {
	switch now := c.now(); {
	case f.err == nil:
		c.accept(e, f.item)
		return
	case errors.Is(f.err, ErrAbandoned):
		e.refreshAt = time.Time{}
	default:
		e.failure = e.failure.after(f.err, now, rand.Float64())
		if e.item != nil && isOutage(f.err) {
			c.log.Warn("refresh failed; the cached value stands", "target", e.req.About.Label, "until", e.item.end(), "err", f.err)
		} else if e.item != nil {
			c.log.Warn("refresh was refused; the cached value is dropped", "target", e.req.About.Label, "err", f.err)
			e.item = nil
			c.store.delete(e.req.Key.Name)
		}
	}
	c.arm(e)
}

func (c *Cache[V]) accept(e *entry[V], item Item[V]) {
	e.refreshAt = refreshAt(item.Fetched, item.Expires, rand.Float64())
	if e.item != nil && !worthRefreshingAgain(e.item.Expires, item.Expires, item.Fetched) {
		e.refreshAt = time.Time{}
	}
	e.item, e.wanted, e.failure = &item, false, failure{}
	if e.req.Key.Seal != nil {
		if plain, err := json.Marshal(item); err == nil {
			c.store.save(e.req.Key, header{end: item.end(), unrepeatable: item.Unrepeatable}, plain)
		}
	}
	c.arm(e)
}

// nextRefresh returns when the entry is to be fetched with nobody waiting.
func (e *entry[V]) nextRefresh() (time.Time, bool) {
	if e.item == nil || e.flight != nil || e.req.Attended || e.refreshAt.IsZero() || !e.wanted && !e.item.Unrepeatable {
		return time.Time{}, false
	}
	at := e.refreshAt
	if e.failure.retryAt.After(at) {
		at = e.failure.retryAt
	}
	return at, at.Before(e.item.end())
}

// arm sets the timer for the entry's next refresh.
func (c *Cache[V]) arm(e *entry[V]) {
	e.stopTimer()
	at, ok := e.nextRefresh()
	if !ok || c.lifetime.Err() != nil {
		return
	}
	e.timer = time.AfterFunc(at.Sub(c.now()), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries[e.req.Key.Name] == e && !c.refreshIfDue(e) {
			c.arm(e)
		}
	})
}

// refreshIfDue reports whether nothing is left to wait for.
func (c *Cache[V]) refreshIfDue(e *entry[V]) bool {
	at, ok := e.nextRefresh()
	now := c.now()
	if ok && now.Before(at) {
		return false
	}
	if ok && now.Before(e.item.end()) {
		c.start(e, 0)
	}
	return true
}

func (e *entry[V]) stopTimer() {
	if e.timer != nil {
		e.timer.Stop()
		e.timer = nil
	}
}
