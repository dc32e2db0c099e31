package cache

import "time"

// Entry is a cached value as [Cache.List] shows it.
type Entry[V any] struct {
	Item[V]
	Name  Name
	About About
	// Asker is that of the latest request.
	Asker any
	Hits  int
	// Problem is why the latest refresh failed, if it did.
	Problem error
}

// List returns the usable values that are in memory.
func (c *Cache[V]) List() []Entry[V] {
	c.mu.Lock()
	defer c.mu.Unlock()
	var list []Entry[V]
	now := c.now()
	for name, e := range c.entries {
		if e.item != nil && now.Before(e.item.end()) {
			list = append(list, Entry[V]{Item: *e.item, Name: name, About: e.req.About, Asker: e.req.Asker, Hits: e.hits, Problem: e.failure.err})
		}
	}
	return list
}

// Drop forgets an entry and its failures, in memory and on disk, unless it has
// a value and keep, if given, wants that. It reports whether a value went.
// A fetch under way is cancelled once nobody waits for it.
func (c *Cache[V]) Drop(key Key, keep func(Item[V]) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key.Name]
	var item *Item[V]
	if e != nil {
		item = e.item
	} else {
		item = c.load(key)
	}
	switch {
	case keep == nil:
	case item != nil && keep(*item), item == nil && e != nil && e.isUnrepeatable() && keep(Item[V]{Unrepeatable: true}):
		return false
	}
	c.remove(key.Name)
	return item != nil
}

// DropAll forgets everything but unrepeatable values, and those too if told to.
func (c *Cache[V]) DropAll(unrepeatable bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, e := range c.entries {
		if unrepeatable || !e.isUnrepeatable() {
			c.removeFromMemory(name)
		}
	}
	c.store.deleteAll(unrepeatable)
}

// ClearDisk drops the records on disk, but for unrepeatable ones. What is in memory stays.
func (c *Cache[V]) ClearDisk() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.store.deleteAll(false)
}

// Sweep removes what has expired from memory and disk, and starts the refreshes
// that timers missed while the machine slept. Call it now and then.
func (c *Cache[V]) Sweep() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.now()
	for name, e := range c.entries {
		if e.item != nil && !now.Before(e.item.end()) {
			e.item = nil
		}
		c.refreshIfDue(e)
		if e.item == nil && e.flight == nil && now.After(e.failure.retryAt) && now.After(e.failure.at.Add(failureMemory)) {
			c.removeFromMemory(name)
		}
	}
	c.store.sweep(now)
}

// ResetFailures forgets past failures, so that the next fetches go out at once.
func (c *Cache[V]) ResetFailures() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.entries {
		if !e.failure.final && e.failure.count > 0 {
			e.failure = failure{}
			c.scheduleRefresh(e)
		}
	}
}

// HoldsUnrepeatable reports whether closing the cache would lose something that
// cannot be fetched again.
func (c *Cache[V]) HoldsUnrepeatable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.unrepeatable()) > 0
}

// UnrepeatableInMemory names those of them whose latest value is not on disk.
func (c *Cache[V]) UnrepeatableInMemory() (names []Name) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, e := range c.unrepeatable() {
		if saved := c.load(e.req.Key); e.flight != nil || saved == nil || !saved.Fetched.Equal(e.item.Fetched) {
			names = append(names, e.req.Key.Name)
		}
	}
	return names
}

func (c *Cache[V]) unrepeatable() (entries []*entry[V]) {
	now := c.now()
	for _, e := range c.entries {
		if e.isUnrepeatable() && (e.item == nil || now.Before(e.item.end())) {
			entries = append(entries, e)
		}
	}
	return entries
}

func (e *entry[V]) isUnrepeatable() bool {
	if e.item == nil {
		return e.flight != nil && e.req.SpendsSecret
	}
	return e.item.Unrepeatable
}

func (c *Cache[V]) remove(name Name) {
	c.removeFromMemory(name)
	c.store.delete(name)
}

// removeFromMemory removes an entry from memory.
func (c *Cache[V]) removeFromMemory(name Name) {
	e := c.entries[name]
	if e == nil {
		return
	}
	e.stopTimer()
	delete(c.entries, name)
	if f := e.flight; f != nil {
		f.orphaned = true
		f.cancelIfUnwanted()
	}
}

// evict removes the least recently used entry, and spares unrepeatable ones and
// fetches under way for as long as there are others.
func (c *Cache[V]) evict() {
	var victim *entry[V]
	var victimRank time.Time
	for _, e := range c.entries {
		rank := e.lastUsed
		if e.isUnrepeatable() || e.flight != nil {
			rank = rank.AddDate(100, 0, 0)
		}
		if victim == nil || rank.Before(victimRank) {
			victim, victimRank = e, rank
		}
	}
	c.remove(victim.req.Key.Name)
}
