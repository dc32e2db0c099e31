//go:build unix

package testbed

import (
	"fmt"
	"os/exec"
	"syscall"
	"testing"

	"github.com/godbus/dbus/v5"
)

const secretService = "org.freedesktop.secrets"

// busConfig lists no services, so that the bus starts none.
const busConfig = `<busconfig><type>session</type><listen>%s</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

// Keyring is a real Secret Service, GNOME's, on a bus of its own.
type Keyring struct {
	// Env leads a user to it.
	Env string

	tb  testing.TB
	bus *dbus.Conn
}

// StartKeyring returns one that is unlocked. conda-forge has none, so the system must.
func StartKeyring(tb testing.TB) *Keyring {
	tb.Helper()
	busProgram, busErr := exec.LookPath("dbus-daemon")
	program, err := exec.LookPath("gnome-keyring-daemon")
	if busErr != nil || err != nil {
		missing(tb, "there is no Secret Service: install the packages dbus-daemon and gnome-keyring")
	}
	dir := SharedDir(tb)
	address := "unix:path=" + dir + "/bus"
	k := &Keyring{Env: "DBUS_SESSION_BUS_ADDRESS=" + address, tb: tb}
	startServer(tb, nil, busProgram, "--nofork", "--config-file", WriteFile(tb, dir+"/bus.conf", fmt.Sprintf(busConfig, address))).await(tb, func() bool {
		k.bus, err = dbus.Connect(address)
		return err == nil
	})
	tb.Cleanup(func() { k.bus.Close() })
	startServer(tb, []string{k.Env}, "/bin/sh", "-c", `printf password | exec "$0" --foreground --unlock --components=secrets`, program).await(tb, func() bool {
		var locked bool
		return k.bus.Object(secretService, loginCollection).StoreProperty("org.freedesktop.Secret.Collection.Locked", &locked) == nil && !locked
	})
	return k
}

const loginCollection dbus.ObjectPath = "/org/freedesktop/secrets/collection/login"

// Lock does what a screen saver may.
func (k *Keyring) Lock() {
	k.tb.Helper()
	check(k.tb, k.bus.Object(secretService, "/org/freedesktop/secrets").Call("org.freedesktop.Secret.Service.Lock", 0, []dbus.ObjectPath{loginCollection}).Err)
}

// Freeze makes it stop answering.
func (k *Keyring) Freeze() {
	k.tb.Helper()
	var pid uint32
	check(k.tb, k.bus.BusObject().Call("org.freedesktop.DBus.GetConnectionUnixProcessID", 0, secretService).Store(&pid))
	check(k.tb, syscall.Kill(int(pid), syscall.SIGSTOP))
}
