// Package cache shares one fetch among any number of callers, refreshes what
// is in use, rides out outages and keeps sealed copies on disk. It knows no
// source.
//
// Every expiry is judged by the wall clock. Timers only start work early; they
// stand still while a laptop sleeps.
package cache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"
)

// MaxEntries bounds the cache. Past it, the least recently used entry goes.
const MaxEntries = 4096

// ErrAbandoned is a fetch's way to end without a verdict on the source. The
// entry is left as it was, and waiting callers get this error.
var ErrAbandoned = errors.New("the fetch was abandoned")

// Ended marks a fetch's error as a verdict on the entry's present value, which
// is then dropped. After any other error the value lasts until it expires.
func Ended(err error) error { return ended{err} }

type ended struct{ error }

func (e ended) Unwrap() error { return e.error }

func isEnded(err error) bool {
	_, is := errors.AsType[ended](err)
	return is
}

// Name identifies an entry. It is not secret.
type Name [32]byte

// Key is an entry's name, with the secret that seals it on disk.
type Key struct {
	Name Name
	// Seal is nil for an entry that stays in memory.
	Seal *[32]byte
}

// Item is a fetched value with its lifetime.
type Item[V any] struct {
	Value V `json:"value"`
	// Fetched is set by the cache, and tells the value from its successors.
	Fetched time.Time `json:"fetched"`
	Expires time.Time `json:"expires"`
	// Grace, if later than Expires, is how long the value may be served stale
	// while its source is down.
	Grace time.Time `json:"grace,omitzero"`
	// Unrepeatable marks a value that cannot be fetched again unaided. It is
	// refreshed even while unused, and evicted last.
	Unrepeatable bool `json:"precious,omitempty"` // its name in version 1
}

func (i *Item[V]) end() time.Time {
	if i.Grace.After(i.Expires) {
		return i.Grace
	}
	return i.Expires
}

// endAfterRefusal leaves out a grace, which is for outages, unless losing the
// value would cost a person's time.
func (i *Item[V]) endAfterRefusal() time.Time {
	if i.Unrepeatable {
		return i.end()
	}
	return i.Expires
}

// Request asks for an entry and says how to fetch it. An entry keeps its
// latest request, for refreshing.
type Request[V any] struct {
	Key   Key
	About About
	// Asker is whatever the caller wants back from [Cache.List].
	Asker any
	// Fetch gets the entry's value if that is still valid. Its context is the
	// cache's, so it outlives any one caller.
	Fetch func(ctx context.Context, previous *V) (Item[V], error)
	// Inputs stands for what Fetch reads besides the key. Past failures are
	// forgotten when it changes.
	Inputs Name
	// NeedsCaller says that Fetch needs this caller, so it never runs ahead.
	NeedsCaller bool
	// AwaitRefresh makes the caller wait for a refresh that is due, because what it
	// makes from the value cannot outlive it.
	AwaitRefresh bool
	// SpendsSecret says that Fetch may give an unrepeatable value, so it is
	// spared like one while under way.
	SpendsSecret bool
	// Since, if set, asks for a value whose fetch began no earlier. If
	// FallBackAfter is set too, an older one is served after an outage or that
	// long a silence.
	Since         time.Time
	FallBackAfter time.Duration
}

// About describes an entry to those who list or drop it.
type About struct {
	Label, Location, Origin string
	// Group ties together the entries of one target, whatever their identity.
	Group Name
	// Needs are the entries that this one was made from.
	Needs []Key
}

// Cache is safe for concurrent use.
type Cache[V any] struct {
	log      *slog.Logger
	now      func() time.Time
	lifetime context.Context
	cancel   context.CancelFunc
	fetches  sync.WaitGroup

	// mu guards the entries and the store. A store operation takes
	// microseconds, and holding mu keeps a dropped record from coming back.
	mu      sync.Mutex
	entries map[Name]*entry[V]
	store   *store
}

// New returns a cache that persists at path, or in memory alone if it is empty.
func New[V any](path string, log *slog.Logger) *Cache[V] {
	c := &Cache[V]{log: log, now: wallClock, entries: map[Name]*entry[V]{}, store: &store{path: path, log: log}}
	c.lifetime, c.cancel = context.WithCancel(context.Background())
	return c
}

func wallClock() time.Time { return time.Now().Round(0) }

// Get returns a value that is valid now: one before its Expires, or one before
// its Grace if the source is down.
func (c *Cache[V]) Get(ctx context.Context, req Request[V]) (Item[V], error) {
	for {
		c.mu.Lock()
		e := c.entryFor(req)
		outdated := e.item != nil && e.begun.Before(req.Since)
		joinsOlder := e.flight != nil && e.flight.begun.Before(req.Since)
		item, f, err := c.decide(e, outdated)
		if f == nil {
			c.mu.Unlock()
			return item, err
		}
		f.waiters++
		c.mu.Unlock()

		var limit time.Duration
		switch {
		case item.Expires.IsZero():
		case outdated:
			limit = req.FallBackAfter
		default:
			limit = staleWait
		}
		answered, err := f.wait(ctx, limit)
		c.leave(f)
		switch now := c.now(); {
		case answered && joinsOlder:
		case answered && err == nil && now.Before(f.item.Expires):
			return f.item, nil
		case limit > 0 && (!answered || isOutage(err)) && now.Before(item.end()):
			return item, nil
		case limit > 0 && !outdated && isRefusal(err) && now.Before(item.endAfterRefusal()):
			return item, nil
		case err != nil:
			return Item[V]{}, err
		}
		// What we got is too old for this caller, or expired while we waited.
	}
}

// Prefetch starts a fetch, unless the entry has a value.
func (c *Cache[V]) Prefetch(req Request[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entryFor(req); e.item == nil || !c.now().Before(e.item.Expires) {
		_, _, _ = c.decide(e, false) // whoever asks later hears of a failure
	}
}

// Peek returns an unexpired value that is in memory, without counting a use.
func (c *Cache[V]) Peek(name Name) (Item[V], bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil && e.item != nil && c.now().Before(e.item.Expires) {
		return *e.item, true
	}
	return Item[V]{}, false
}

// LoadIfValid reports whether there is an unexpired value, and brings one that is
// only on disk into memory. It fetches nothing and counts no use.
func (c *Cache[V]) LoadIfValid(req Request[V]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[req.Key.Name]
	if e == nil && c.load(req.Key) != nil {
		e = c.entryFor(req)
	}
	return e != nil && e.item != nil && c.now().Before(e.item.Expires)
}

// ServedUntil returns how long an entry's value would be served in an outage,
// which includes its grace. It is zero if there is no such value.
func (c *Cache[V]) ServedUntil(name Name) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	if e := c.entries[name]; e != nil && e.item != nil && c.now().Before(e.item.end()) {
		return e.item.end()
	}
	return time.Time{}
}

// Put stores a value that was obtained elsewhere, in place of any other.
func (c *Cache[V]) Put(req Request[V], item Item[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(req.Key.Name)
	item.Fetched = c.now()
	c.accept(c.entryFor(req), item, item.Fetched)
}

// ReleaseDisk closes the file for a successor. The cache goes on in memory.
func (c *Cache[V]) ReleaseDisk() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.close()
}

// Close stops all refreshing, and returns once every fetch has.
func (c *Cache[V]) Close() {
	c.mu.Lock()
	c.cancel()
	c.store.close()
	for _, e := range c.entries {
		e.stopTimer()
	}
	c.mu.Unlock()
	c.fetches.Wait()
}
