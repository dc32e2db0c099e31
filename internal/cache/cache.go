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
	// Grace, if later than Expires, is how long the value may stand in while
	// its source is down.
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

// Request asks for an entry and says how to fetch it. An entry keeps its
// latest request, for refreshing.
type Request[V any] struct {
	Key   Key
	About About
	// Fetch gets the entry's value if that is still valid. Its context is the
	// cache's, so it outlives any one caller.
	Fetch func(ctx context.Context, previous *V) (Item[V], error)
	// Inputs stands for what Fetch reads besides the key. Past failures are
	// forgotten when it changes.
	Inputs Name
	// Attended says that Fetch needs this caller, so it never runs ahead.
	Attended bool
	// AwaitRefresh makes the caller wait for a refresh that is due, because what it
	// makes from the value cannot outlive it.
	AwaitRefresh bool
}

// About describes an entry to those who list or drop it.
type About struct {
	Label, Origin string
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
		item, f, err := c.decide(e)
		c.mu.Unlock()
		if f == nil {
			return item, err
		}
		hasStale := !item.Expires.IsZero()
		answered, err := f.wait(ctx, hasStale)
		switch now := c.now(); {
		case answered && err == nil && now.Before(f.item.Expires):
			return f.item, nil
		case hasStale && (!answered || isOutage(err)) && now.Before(item.end()):
			return item, nil
		case err != nil:
			return Item[V]{}, err
		}
		// What we held expired while we waited.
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

// Put stores a value that was obtained elsewhere, in place of any other.
func (c *Cache[V]) Put(req Request[V], item Item[V]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.remove(req.Key.Name)
	item.Fetched = c.now()
	c.accept(c.entryFor(req), item)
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
