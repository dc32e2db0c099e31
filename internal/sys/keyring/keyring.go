// Package keyring keeps one key in the system's keyring, for sealing people's
// logins. It never prompts: a keyring that is locked counts as none.
package keyring

import (
	"errors"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	// Arg is the argument that makes kube-credd run [Main].
	Arg = "__keyring"
	// Later calls are spared the wait for a keyring that hangs, for a while. That
	// is longer for saving, since the next renewal saves again.
	readPause = 5 * time.Second
	savePause = time.Minute
)

var (
	// ErrNone says that the caller has no keyring.
	ErrNone = errors.New("no keyring is in use")
	// ErrLocked says that its owner must unlock it.
	ErrLocked = errors.New("the keyring is locked")
	// ErrNoKey says that whatever was sealed before is lost.
	ErrNoKey = errors.New("the keyring has no key of kube-cred's")
)

// Key seals logins.
type Key [32]byte

// Address is where a caller's keyring is. It is zero if there is none.
type Address struct{ bus, home string } //nolint:unused // Windows needs no home

// AddressOf looks only at the caller's own session.
func AddressOf(c *caller.Caller) Address {
	if setting := c.Getenv("KUBE_CRED_KEYRING"); setting != "" && !plugin.IsOn(setting) {
		return Address{}
	}
	return sessionAddress(c)
}

// Keys remembers those that it has read. The zero value is ready.
type Keys struct {
	mu    sync.Mutex
	known map[Address]outcome
}

type outcome struct {
	key Key
	err error
	at  time.Time
}

// Get returns the key at an address, which it makes if told to and there is none.
// Two processes must not be told to at once.
func (k *Keys) Get(address Address, create bool) (Key, error) {
	if address == (Address{}) {
		return Key{}, ErrNone
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	pause := readPause
	if create {
		pause = savePause
	}
	if last, asked := k.known[address]; asked && (last.err == nil || time.Since(last.at) < pause) {
		return last.key, last.err
	}
	key, err := ask(address, create)
	if k.known == nil {
		k.known = map[Address]outcome{}
	}
	if err == nil || errors.Is(err, errSilent) {
		k.known[address] = outcome{key, err, time.Now()}
	}
	return key, err
}

// Known returns a key that has been read, and asks no keyring.
func (k *Keys) Known(address Address) (Key, bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	last, asked := k.known[address]
	return last.key, asked && last.err == nil
}

var errSilent = errors.New("the keyring does not answer")
