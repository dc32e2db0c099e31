package loginstore

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

// ErrSuperseded says that the login was forgotten or replaced during its renewal.
// Neither waits for the lock, so that a slow provider cannot hold them up.
var ErrSuperseded = errors.New("the login was forgotten or replaced meanwhile")

// Lock is the sole right to use and renew one login, until [Lock.Unlock].
type Lock struct {
	// Login is the latest, or zero.
	Login sources.Login
	// Entry is the [Target.Entry] that it was saved with.
	Entry Name
	// Reloaded says that it came from the file, and this process had not seen it.
	Reloaded bool
	// OpenErr is the keyring's error, if that is why there is no Login.
	OpenErr error

	store *Store
	name  Name
	slot  *slot
	place Place
	// file is the lock against other processes, once there is a file.
	file *userfile.File
	// found is the file as the lock was taken, or nil if there was none.
	found []byte
	// keepFile says why the file, which may be a newer login, must not be replaced.
	keepFile error
	// newLogin lets Save replace whatever is there.
	newLogin bool
}

// Lock waits until nobody else is using the login.
func (s *Store) Lock(ctx context.Context, name Name, place Place) (*Lock, error) {
	l := s.lockSlot(name, place)
	if err := l.reload(ctx); err != nil {
		l.Unlock()
		return nil, fault.Wrap(fault.Unavailable, err, "cannot read the saved login", "try again; `kube-cred forget --all --logins` removes it")
	}
	return l, nil
}

func (s *Store) lockSlot(name Name, place Place) *Lock {
	s.mu.Lock()
	if s.slots == nil {
		s.slots = map[Name]*slot{}
	}
	l := &Lock{store: s, name: name, place: place, slot: cmp.Or(s.slots[name], &slot{busy: make(chan struct{}, 1)})}
	s.slots[name] = l.slot
	l.slot.users++
	s.mu.Unlock()
	l.slot.busy <- struct{}{} // whoever holds it is bound by a step's timeout
	return l
}

// reload learns what other processes have done with the login.
func (l *Lock) reload(ctx context.Context) error {
	s, slot := l.store, l.slot
	s.mu.Lock()
	l.place = cmp.Or(slot.file.place, l.place)
	inMemory := slot.held.isLive()
	s.mu.Unlock()

	if _, l.keepFile = os.Stat(l.place.path(l.name)); !s.Durable || errors.Is(l.keepFile, fs.ErrNotExist) {
		l.keepFile = nil
	} else if l.keepFile == nil {
		l.found, l.keepFile = l.lockFile(ctx)
		if _, busy := errors.AsType[*userfile.BusyError](l.keepFile); busy || errors.Is(l.keepFile, userfile.ErrEnding) || l.keepFile != nil && !inMemory {
			return l.keepFile
		}
	}
	saved, err := s.open(l.name, l.place, l.found)

	s.mu.Lock()
	defer s.mu.Unlock()
	switch wasSaved := slot.file.text != nil; {
	case l.keepFile != nil, l.found == nil && !wasSaved, wasSaved && bytes.Equal(l.found, slot.file.text):
	case l.found == nil: // another process has forgotten it
		slot.state = state{}
	case err == nil && (wasSaved || !slot.held.isLive() || saved.loggedIn().After(slot.held.loggedIn())):
		slot.state, l.Reloaded = state{held: saved, file: savedFile{l.place, l.found}}, true
	case err != nil && !errors.Is(err, errNoLogin):
		l.keepFile = err
	}
	if slot.held.isLive() {
		l.Login, l.Entry = slot.held.Login, slot.held.Entry
	} else if !errors.Is(err, errNoLogin) && !errors.Is(err, errForeign) {
		l.OpenErr = err
	}
	return nil
}

// lockFile returns the file's bytes, or nil if there is none.
func (l *Lock) lockFile(ctx context.Context) ([]byte, error) {
	if l.file == nil {
		file, err := userfile.Lock(ctx, l.place.path(l.name), userfile.Options{MaxSize: maxFileSize})
		if err != nil {
			return nil, err
		}
		l.file = file
	}
	text, err := l.file.Read()
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return text, err
}

// Save stores the renewed login. Its error is [ErrSuperseded], or says why the
// renewal is only in memory. The file then stays, unless its refresh token is
// spent: to send that again could end the renewed login too.
func (l *Lock) Save(ctx context.Context, login sources.Login, target Target) error {
	s, slot := l.store, l.slot
	s.mu.Lock()
	before, forgotten := slot.state, slot.forgotten
	s.mu.Unlock()
	if forgotten {
		return ErrSuperseded
	}
	next := record{Login: login, Made: time.Now().Round(0), Target: target.ID, Entry: target.Entry}
	next.LoggedIn = cmp.Or(before.held.loggedIn(), next.Made)

	text, err := l.write(ctx, next)
	file := before.file
	if err != nil && login.Renewal != before.held.Login.Renewal && !errors.Is(err, ErrSuperseded) && file.remove(l.name) {
		file, l.found = savedFile{}, nil
		text, err = l.write(ctx, next) // which a full disk may now have room for
	}
	if err == nil {
		file = savedFile{l.place, text}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if slot.forgotten || errors.Is(err, ErrSuperseded) {
		file.remove(l.name)
		slot.state = state{}
		return ErrSuperseded
	}
	slot.state = state{held: next, label: target.Label, file: file, saveErr: err}
	return err
}

// write returns the file's new bytes.
func (l *Lock) write(ctx context.Context, next record) ([]byte, error) {
	if !l.store.Durable {
		return nil, errors.New("this daemon saves nothing")
	} else if l.keepFile != nil {
		return nil, l.keepFile
	}
	key, err := l.store.keyFor(ctx, l.place)
	if err != nil {
		return nil, err
	}
	if l.found == nil {
		if err := os.MkdirAll(l.place.dir, 0o700); err != nil {
			return nil, err
		}
		l.place.removeWhere(func(name Name, e envelope) bool { return name != l.name && e.hasEnded() })
	}
	if current, err := l.lockFile(ctx); err != nil {
		return nil, err
	} else if !l.newLogin && !bytes.Equal(current, l.found) {
		return nil, ErrSuperseded
	}
	text := seal(key, l.name, next)
	if err = l.file.Save(text); errors.Is(err, userfile.ErrChanged) {
		err = ErrSuperseded
	}
	return text, err
}

// keyFor makes the key if need be. One that is known takes no lock, which a
// process that is ending could not get.
func (s *Store) keyFor(ctx context.Context, place Place) (keyring.Key, error) {
	if place.keyring == (keyring.Address{}) {
		return keyring.Key{}, keyring.ErrNone
	} else if key, known := s.keys.Known(place.keyring); known {
		return key, nil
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

// Fail keeps the login, and notes why it could not be renewed.
func (l *Lock) Fail(why error) {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.slot.renewErr = why
}

// End drops the login, which its issuer has called dead. A newer one stays.
func (l *Lock) End() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.slot.end(l.name)
}

// Unlock lets the next in.
func (l *Lock) Unlock() {
	if l.file != nil {
		l.file.Unlock()
	}
	<-l.slot.busy
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	l.slot.users--
}
