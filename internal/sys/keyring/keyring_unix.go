//go:build unix

package keyring

import (
	"context"
	"encoding/json"
	"errors"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	secretservice "github.com/zalando/go-keyring/secret_service"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

const (
	busVariable = "DBUS_SESSION_BUS_ADDRESS"
	// deadline is for a keyring that hangs.
	deadline = 3 * time.Second
)

// sessionAddress starts no bus.
func sessionAddress(c *caller.Caller) Address {
	bus, usual := c.Getenv(busVariable), c.Getenv("XDG_RUNTIME_DIR")+"/bus"
	switch {
	case runtime.GOOS == "darwin":
		return Address{home: c.Home()}
	case bus == "" && usual != "/bus" && c.Exists(usual):
		bus = "unix:path=" + dbus.EscapeBusAddressValue(usual)
	case !strings.HasPrefix(bus, "unix:"):
		return Address{}
	}
	return Address{bus, c.Home()}
}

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

// checkUnlocked comes first, since the library would ask the user to unlock it.
func checkUnlocked() error {
	if runtime.GOOS == "darwin" {
		return nil
	}
	secrets, err := secretservice.NewSecretService()
	if err != nil {
		return ErrNone
	}
	var locked bool
	if secrets.GetLoginCollection().StoreProperty("org.freedesktop.Secret.Collection.Locked", &locked) != nil {
		return ErrNone
	}
	if locked {
		return ErrLocked
	}
	return nil
}
