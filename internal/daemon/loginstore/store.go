// Package loginstore holds the logins that took a person, apart from the cache:
// they outlive their tokens, and losing one costs that person's time.
//
// Each is in memory, and also in a sealed file of its own if the caller has a
// keyring. Whoever renews one holds its [Lock], so that a refresh token is used once
// among all processes, and its successor is on disk before anybody hears of it.
//
// Only its issuer's verdict, its expiry, the user or a successor removes a login.
package loginstore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

// renewalLife is how long a refresh token is kept after its last use.
const renewalLife = 90 * 24 * time.Hour

// keyringPause spares calls the wait for a keyring that has just failed.
const keyringPause = 30 * time.Second

// Name is that of the login's cache entry, unless several entries share the login.
type Name = [32]byte

// Target is the one that a login was made for.
type Target struct {
	ID    Name
	Label string
	// Entry names the cache entry whose tokens the login holds.
	Entry Name
}

// Place is where a caller's logins are saved.
type Place struct {
	dir     string
	keyring keyring.Address
}

// PlaceOf returns the caller's.
func PlaceOf(c *caller.Caller) Place {
	return Place{filepath.Join(c.StateDir(), "logins"), keyring.AddressOf(c)}
}

// Store is safe for concurrent use. The zero value keeps logins in memory alone.
type Store struct {
	// Durable lets it use the disk.
	Durable bool

	keys  keyring.Keys
	mu    sync.Mutex
	slots map[Name]*slot
	// keyringFailed is when [Store.HoldsOnlyKey] last found it so.
	keyringFailed time.Time
}

// slot is one login. Its fields need Store.mu.
type slot struct {
	// busy is full while somebody holds the lock.
	busy  chan struct{}
	users int
	// forgotten says that the store has let go of the slot.
	forgotten bool
	state
}

// state is what a process knows of a login. It is zero if there is none.
type state struct {
	held  record
	label string
	// file is zero for a login that is only in memory. Otherwise its renewals go
	// to the same place, whoever calls, so that no spent token is left there.
	file savedFile
	// saveErr says why held is not in the file, and renewErr why it was last not renewed.
	saveErr, renewErr error
}

// record is a login, with what tells it from its successors.
type record struct {
	Login sources.Login `json:"login"`
	Made  time.Time     `json:"made"`
	// LoggedIn is when the person logged in. The files of earlier releases lack it.
	LoggedIn time.Time `json:"loggedIn,omitzero"`
	// Entry is [Target.Entry]. The files of earlier releases lack it.
	Entry Name `json:"entry,omitzero"`
	// Target is the one that it was made for.
	Target Name `json:"-"`
}

func (r record) loggedIn() time.Time { return cmp.Or(r.LoggedIn, r.Made) }

func (r record) ends() time.Time {
	if r.Login.Renewal != "" || r.Login.Expires.IsZero() {
		return r.Made.Add(renewalLife)
	}
	return r.Login.Expires
}

func (r record) isLive() bool { return time.Now().Before(r.ends()) }

// Holds reports whether there is a login that can be used or renewed, and why its
// latest renewal gave no token, if it did not.
func (s *Store) Holds(name Name, place Place) (held bool, failure error) {
	var known state
	s.mu.Lock()
	if slot := s.slots[name]; slot != nil {
		known = slot.state
	}
	s.mu.Unlock()
	if !known.held.isLive() && s.Durable {
		text, _ := os.ReadFile(place.path(name))
		known = state{}
		known.held, _ = s.open(name, place, text)
	}
	if unusable := known.held.Login.Unusable; known.renewErr == nil && unusable != nil {
		known.renewErr = unusable
	}
	return known.held.isLive(), known.renewErr
}

// InMemory reports whether this process holds a login of that name.
func (s *Store) InMemory(name Name) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots[name] != nil && s.slots[name].held.isLive()
}

// Has is [Store.Holds], but is also true of a file that cannot be opened just now.
func (s *Store) Has(name Name, place Place) bool {
	if inMemory := s.InMemory(name); inMemory || !s.Durable {
		return inMemory
	}
	var e envelope
	text, _ := os.ReadFile(place.path(name))
	return json.Unmarshal(text, &e) == nil && !e.hasEnded()
}

// ForgetUnopened removes a login's file, unless this process holds the login.
func (s *Store) ForgetUnopened(name Name, place Place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if slot := s.slots[name]; s.Durable && (slot == nil || slot.users == 0 && !slot.held.isLive()) {
		_ = userfile.Remove(place.path(name)) // there is seldom one
	}
}

// Unsaved is a login whose latest form is only in memory.
type Unsaved struct {
	// Name is its cache entry's.
	Name           Name
	Label, Subject string
	// Expires is the end of its token, which a refresh token outlasts.
	Expires time.Time
	Why     error
}

// Unsaved lists them, in no order.
func (s *Store) Unsaved() (all []Unsaved) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, slot := range s.slots {
		if slot.saveErr != nil && slot.held.isLive() {
			all = append(all, Unsaved{cmp.Or(slot.held.Entry, name), slot.label, slot.held.Login.Subject, slot.held.Login.Expires, slot.saveErr})
		}
	}
	return all
}

// IsSaved reports whether the login's latest form is in its file.
func (s *Store) IsSaved(name Name) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	slot := s.slots[name]
	return slot != nil && slot.saveErr == nil && slot.file.text != nil
}

// HoldsOnlyKey reports whether a saved login's key has become this process's
// alone, as when the keyring was locked after it was read.
func (s *Store) HoldsOnlyKey() bool {
	addresses := map[keyring.Address]bool{}
	s.mu.Lock()
	for _, slot := range s.slots {
		if slot.file.text != nil && slot.held.isLive() {
			addresses[slot.file.place.keyring] = true
		}
	}
	recently := time.Since(s.keyringFailed) < keyringPause
	s.mu.Unlock()
	if recently {
		return len(addresses) > 0
	}
	for address := range addresses {
		if _, err := new(keyring.Keys).Get(address, false); err != nil {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.keyringFailed = time.Now()
			return true
		}
	}
	return false
}

// HoldsUnsaved reports whether ending the process could lose a refresh token.
func (s *Store) HoldsUnsaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, slot := range s.slots {
		if slot.held.Login.Renewal != "" && slot.saveErr != nil && slot.held.isLive() {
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
// one that a login was made for. It returns how many were live.
func (s *Store) Forget(place Place, matches func(name, target Name) bool) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	live := map[Name]bool{}
	for name, slot := range s.slots {
		if matches(name, slot.held.Target) {
			if slot.held.isLive() {
				live[name] = true
			}
			if slot.forgotten = true; slot.file.text != nil {
				_ = userfile.Remove(slot.file.place.path(name))
			}
			slot.state = state{}
			delete(s.slots, name)
		}
	}
	if s.Durable {
		place.removeWhere(func(name Name, e envelope) bool {
			matched := matches(name, e.target())
			if matched && e.Format != 0 && !e.hasEnded() {
				live[name] = true
			}
			return matched
		})
	}
	return len(live)
}

// Take forgets a login and returns it, once any renewal has given its latest form.
// It is zero if there is none, or if it could not be opened, which had then tells.
func (s *Store) Take(ctx context.Context, name Name, place Place) (login sources.Login, had bool) {
	if lock, err := s.Lock(ctx, name, place); err == nil {
		defer lock.Unlock()
		login = lock.Login
	}
	return login, s.Forget(place, func(other, _ Name) bool { return other == name }) > 0
}

// Replace stores a person's new login. Its error says why that is only in memory.
// The old one goes even then, as it may be another person's.
func (s *Store) Replace(ctx context.Context, name Name, place Place, login sources.Login, target Target) error {
	s.Forget(place, func(other, _ Name) bool { return other == name })
	lock := s.lockSlot(name, place)
	defer lock.Unlock()
	lock.newLogin = true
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
	s.file.remove(name)
	s.state = state{}
}

// EndSessions removes the saved logins that have no refresh token, as stopping
// the daemon is meant to.
func (p Place) EndSessions() {
	p.removeWhere(func(_ Name, e envelope) bool { return e.Format == fileFormat && !e.Renews })
}
