// Package loginstore holds the logins that took a person, apart from the cache:
// they outlive their tokens, and losing one costs that person's time.
//
// Each is in memory, and also in a sealed file of its own if the caller has a
// keyring. Whoever renews one holds its [Lock], so that a refresh token is used once
// among all processes, and its successor is on disk before anybody hears of it.
package loginstore

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/keyring"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// renewalLife is how long a refresh token is kept after its last use.
const renewalLife = 90 * 24 * time.Hour

// Name is that of the login's cache entry.
type Name = [32]byte

// Target is the one that a login was made for.
type Target struct {
	ID    Name
	Label string
}

// Place is where a caller's logins are saved.
type Place struct {
	dir     string
	keyring keyring.Address
}

// PlaceOf returns the caller's.
func PlaceOf(c *caller.Caller) Place {
	state := c.Getenv("XDG_STATE_HOME")
	if !filepath.IsAbs(state) {
		state = c.Path("~/.local/state")
	}
	return Place{filepath.Join(state, "kube-cred", "logins"), keyring.AddressOf(c)}
}

// Store is safe for concurrent use. The zero value keeps logins in memory alone.
type Store struct {
	// Durable lets it use the disk.
	Durable bool

	keys  keyring.Keys
	mu    sync.Mutex
	slots map[Name]*slot
}

// slot is one login. Its fields need Store.mu.
type slot struct {
	// busy is full while somebody holds the lock.
	busy  chan struct{}
	users int
	held  record
	// savedAt is zero for a login that is only in memory. Otherwise its
	// successors go there too, whoever calls, so that no spent token is left.
	savedAt   Place
	forgotten bool
}

// record is a login, with what tells it from its successors.
type record struct {
	Login sources.Login `json:"login"`
	Made  time.Time     `json:"made"`
	// Target is the one that it was made for.
	Target Name `json:"-"`
}

func (r record) ends() time.Time {
	if r.Login.Renewal != "" || r.Login.Expires.IsZero() {
		return r.Made.Add(renewalLife)
	}
	return r.Login.Expires
}

func (r record) isLive() bool { return time.Now().Before(r.ends()) }

// Holds reports whether there is a login that can be used or renewed.
func (s *Store) Holds(name Name, place Place) bool {
	s.mu.Lock()
	slot := s.slots[name]
	inMemory := slot != nil && slot.held.isLive()
	s.mu.Unlock()
	if inMemory || !s.Durable {
		return inMemory
	}
	text, _ := os.ReadFile(place.path(name))
	saved, _ := s.open(name, place, text)
	return saved.isLive()
}

// HoldsUnsaved reports whether ending the process would lose a login.
func (s *Store) HoldsUnsaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slot := range s.slots {
		if slot.held.Login.Renewal != "" && slot.savedAt == (Place{}) && slot.held.isLive() {
			return true
		}
	}
	return false
}

// Sweep lets go of what has ended.
func (s *Store) Sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.slots, func(_ Name, slot *slot) bool { return slot.users == 0 && !slot.held.isLive() })
}

// Forget ends the logins that match, in memory and at the place. target is the
// one that a login was made for.
func (s *Store) Forget(place Place, matches func(name, target Name) bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, slot := range s.slots {
		if matches(name, slot.held.Target) {
			slot.forgotten = true
			slot.savedAt.remove(name)
			delete(s.slots, name)
		}
	}
	if s.Durable {
		place.removeWhere(func(name Name, e envelope) bool { return matches(name, e.target()) })
	}
}

// Replace stores a person's new login. Its error says why that is only in memory.
func (s *Store) Replace(ctx context.Context, name Name, place Place, login sources.Login, target Target) error {
	s.Forget(place, func(other, _ Name) bool { return other == name })
	lock, err := s.Lock(ctx, name, place)
	if err != nil {
		return err
	}
	defer lock.Unlock()
	return lock.Save(ctx, login, target)
}

// EndDead ends a login that its issuer has called dead, unless it can be renewed
// or has been replaced.
func (s *Store) EndDead(name Name, dead sources.Login) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot := s.slots[name]; slot != nil && slot.held.Login.Renewal == "" && bytes.Equal(slot.held.Login.Data, dead.Data) {
		slot.end(name)
	}
}

func (s *slot) end(name Name) {
	s.savedAt.remove(name)
	s.held, s.savedAt = record{}, Place{}
}

// EndSessions removes the saved logins that have no refresh token, as stopping
// the daemon is meant to.
func (p Place) EndSessions() {
	p.removeWhere(func(_ Name, e envelope) bool { return !e.Renews })
}
