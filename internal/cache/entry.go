package cache

import (
	"encoding/json"
	"math/rand/v2"
	"time"
)

type entry[V any] struct {
	req  Request[V]
	item *Item[V]
	// begun is when the item's fetch began.
	begun time.Time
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
			e.begun = e.item.Fetched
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
// with a fetch is what the caller may fall back on.
func (c *Cache[V]) decide(e *entry[V], outdated bool) (Item[V], *flight[V], error) {
	now := e.lastUsed
	usable := e.item != nil && now.Before(e.item.end())
	if !usable || outdated {
		delay, err := e.failure.callerDelay(now)
		if err != nil {
			return Item[V]{}, nil, err
		}
		if !usable {
			return Item[V]{}, c.start(e, delay), nil
		}
		if e.req.FallBackAfter > 0 && delay > 0 { // the outage is a moment old
			return *e.item, nil, nil
		}
		return *e.item, c.start(e, delay), nil
	}
	e.hits++
	if !e.wanted {
		e.wanted = true
		c.scheduleRefresh(e)
	}
	expired := !now.Before(e.item.Expires)
	due := !e.req.NeedsCaller && !e.refreshAt.IsZero() && !now.Before(e.refreshAt)
	if !expired && !due || now.Before(e.failure.retryAt) {
		return *e.item, nil, nil
	}
	f := c.start(e, 0)
	if !expired && (!e.req.AwaitRefresh || e.failure.count > 0) {
		f = nil
	}
	return *e.item, f, nil
}

func (c *Cache[V]) accept(e *entry[V], item Item[V], begun time.Time) {
	e.refreshAt = refreshAt(item.Fetched, item.Expires, rand.Float64())
	if e.item != nil && !worthRefreshingAgain(e.item.Expires, item.Expires, item.Fetched) {
		e.refreshAt = time.Time{}
	}
	e.item, e.begun, e.wanted, e.failure = &item, begun, false, failure{}
	if e.req.Key.Seal != nil {
		if plain, err := json.Marshal(item); err == nil {
			c.store.save(e.req.Key, header{end: item.end(), unrepeatable: item.Unrepeatable}, plain)
		}
	}
	c.scheduleRefresh(e)
}

// nextRefresh returns when the entry is to be fetched with nobody waiting.
func (e *entry[V]) nextRefresh() (time.Time, bool) {
	if e.item == nil || e.flight != nil || e.req.NeedsCaller || e.refreshAt.IsZero() || !e.wanted && !e.item.Unrepeatable {
		return time.Time{}, false
	}
	at := e.refreshAt
	if e.failure.retryAt.After(at) {
		at = e.failure.retryAt
	}
	return at, at.Before(e.item.end())
}

// scheduleRefresh sets the timer for the entry's next refresh.
func (c *Cache[V]) scheduleRefresh(e *entry[V]) {
	e.stopTimer()
	at, ok := e.nextRefresh()
	if !ok || c.lifetime.Err() != nil {
		return
	}
	e.timer = time.AfterFunc(at.Sub(c.now()), func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.entries[e.req.Key.Name] == e && !c.refreshIfDue(e) {
			c.scheduleRefresh(e)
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
