package loginstore

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/keyring"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/userfile"
)

// Lock is the sole right to use and replace one login, until [Lock.Unlock].
type Lock struct {
	// Login is the latest, or zero.
	Login sources.Login
	// Reloaded says that this process has not seen it before.
	Reloaded bool
	// OpenErr is the keyring's error, if that is why there is no Login.
	OpenErr error

	store *Store
	name  Name
	slot  *slot
	place Place
	// file is the lock against other processes, once there is a file.
	file *userfile.File
}

// Lock waits until nobody else is using the login.
func (s *Store) Lock(ctx context.Context, name Name, place Place) (*Lock, error) {
	s.mu.Lock()
	if s.slots == nil {
		s.slots = map[Name]*slot{}
	}
	t := &Lock{store: s, name: name, place: place, slot: cmp.Or(s.slots[name], &slot{busy: make(chan struct{}, 1)})}
	s.slots[name] = t.slot
	t.slot.users++
	s.mu.Unlock()
	t.slot.busy <- struct{}{} // whoever has it is bound by a step's timeout
	if err := t.reload(ctx); err != nil {
		t.Unlock()
		return nil, fault.Wrap(fault.Unavailable, err, "cannot read the saved login", "try again; `kube-cred forget --all --logins` removes it")
	}
	return t, nil
}

// reload learns what other processes have done with the login.
func (t *Lock) reload(ctx context.Context) (err error) {
	s := t.store
	s.mu.Lock()
	t.place = cmp.Or(t.slot.savedAt, t.place)
	s.mu.Unlock()
	var text []byte
	if _, absent := os.Stat(t.place.path(t.name)); s.Durable && absent == nil {
		if t.file, err = userfile.Lock(ctx, t.place.path(t.name), userfile.Options{MaxSize: maxFileSize}); err != nil {
			return err
		}
		if text, err = t.file.Read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	saved, unopened := s.open(t.name, t.place, text)
	opened := unopened == nil

	s.mu.Lock()
	defer s.mu.Unlock()
	switch slot := t.slot; {
	case opened && !saved.Made.Equal(slot.held.Made) && (slot.savedAt != Place{} || saved.Made.After(slot.held.Made)):
		slot.held, slot.savedAt, t.Reloaded = saved, t.place, true
	case !opened && text != nil && slot.savedAt != Place{}: // the file is damaged, and memory will mend it
	case !opened && slot.savedAt != Place{}: // another process has forgotten it
		slot.held, slot.savedAt = record{}, Place{}
	}
	if t.slot.held.isLive() {
		t.Login = t.slot.held.Login
	} else if !errors.Is(unopened, errNoLogin) {
		t.OpenErr = unopened
	}
	return nil
}

// Save replaces the login. Its error says why it is only in memory.
func (t *Lock) Save(ctx context.Context, login sources.Login, target Target) error {
	s, next := t.store, record{Login: login, Made: time.Now().Round(0), Target: target.ID}
	err := t.write(ctx, next)
	s.mu.Lock()
	defer s.mu.Unlock()
	t.slot.held, t.slot.savedAt = next, t.place
	if s.Durable && (err != nil || t.slot.forgotten) && !errors.Is(err, userfile.ErrChanged) {
		t.place.remove(t.name) // what is there may be spent, or another person's
	}
	if err != nil {
		t.slot.savedAt = Place{}
	}
	if errors.Is(err, userfile.ErrChanged) { // only a forget takes no lock
		t.slot.held = record{}
	}
	return err
}

func (t *Lock) write(ctx context.Context, next record) error {
	if !t.store.Durable {
		return errors.New("this daemon saves nothing")
	}
	key, err := t.store.keyFor(ctx, t.place)
	if err != nil {
		return err
	}
	if t.file == nil {
		if t.file, err = userfile.Lock(ctx, t.place.path(t.name), userfile.Options{MaxSize: maxFileSize}); err != nil {
			return err
		}
		_, _ = t.file.Read() // Save compares with what was read
		t.place.removeWhere(func(name Name, e envelope) bool { return name != t.name && time.Now().After(e.Ends) })
	}
	return t.file.Save(seal(key, t.name, next))
}

// keyFor makes the place and the key if need be.
func (s *Store) keyFor(ctx context.Context, place Place) (keyring.Key, error) {
	if place.keyring == (keyring.Address{}) {
		return keyring.Key{}, keyring.ErrNone
	}
	if err := os.MkdirAll(place.dir, 0o700); err != nil {
		return keyring.Key{}, err
	}
	lock, err := userfile.Lock(ctx, filepath.Join(place.dir, "key"), userfile.Options{}) // so that two processes do not each make one
	if err != nil {
		return keyring.Key{}, err
	}
	defer lock.Unlock()
	return s.keys.Get(place.keyring, true)
}

// End drops the login, which its issuer has called dead.
func (t *Lock) End() {
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	t.slot.end(t.name)
}

// Unlock lets the next in.
func (t *Lock) Unlock() {
	if t.file != nil {
		t.file.Unlock()
	}
	<-t.slot.busy
	t.store.mu.Lock()
	defer t.store.mu.Unlock()
	t.slot.users--
}
