// Package keyring keeps one key in the system's keyring, for sealing people's
// logins. It never prompts: a keyring that is locked counts as none.
package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	// Arg is the argument that makes kube-credd run [Main].
	Arg         = "__keyring"
	busVariable = "DBUS_SESSION_BUS_ADDRESS"
	// deadline is for a keyring that hangs. Later calls are spared that wait for a
	// while, which is longer for saving, since the next renewal saves again.
	deadline  = 3 * time.Second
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
type Address struct{ bus, home string }

// AddressOf looks only at the caller's own session, and starts no bus.
func AddressOf(c *caller.Caller) Address {
	bus, usual := c.Getenv(busVariable), c.Getenv("XDG_RUNTIME_DIR")+"/bus"
	switch setting := c.Getenv("KUBE_CRED_KEYRING"); {
	case setting != "" && !plugin.IsOn(setting):
		return Address{}
	case runtime.GOOS == "darwin":
		return Address{home: c.Home()}
	case bus == "" && usual != "/bus" && c.Exists(usual):
		bus = "unix:path=" + dbus.EscapeBusAddressValue(usual)
	case !strings.HasPrefix(bus, "unix:"):
		return Address{}
	}
	return Address{bus, c.Home()}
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

// ask uses a process, because the library takes its bus from its own
// environment and cannot be given a deadline.
func ask(address Address, create bool) (Key, error) {
	program, err := sys.SelfPath()
	if err != nil {
		return Key{}, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), deadline)
	defer cancel()
	cmd := exec.CommandContext(ctx, program, Arg, strconv.FormatBool(create))
	cmd.Env, cmd.Dir, cmd.WaitDelay = []string{busVariable + "=" + address.bus, "HOME=" + address.home}, "/", time.Second
	output, _ := cmd.Output() // a failure leaves no reply
	var answer reply
	switch {
	case json.Unmarshal(output, &answer) != nil:
		return Key{}, errSilent
	case answer.Problem != "":
		return Key{}, errorOf(answer.Problem)
	}
	return answer.Key, nil
}

// errorOf restores an error that has crossed the pipe as text.
func errorOf(problem string) error {
	for _, known := range []error{ErrNone, ErrLocked, ErrNoKey} {
		if problem == known.Error() {
			return known
		}
	}
	return errors.New(problem)
}
