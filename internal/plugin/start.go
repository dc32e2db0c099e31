package plugin

import (
	"errors"
	"os"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// ErrCannotListen says that there is nowhere to put a socket, as on a full or
// read-only disk. The call can still be served without a daemon.
var ErrCannotListen = errors.New("cannot create the daemon's socket")

// LogPath returns where a daemon that started by itself logs.
func LogPath(socket string) string { return ipc.Dir(socket) + separator + "agent.log" }

// start claims the socket on the daemon's behalf and hands it over, so callers
// wait for that daemon while it starts.
func (d Daemon) start() error {
	socket := d.Socket
	program, err := lastingProgram()
	if err != nil && d.OwnProgram != nil {
		program, err = d.OwnProgram()
	}
	if err != nil {
		return err
	}
	args := []string{"--socket", socket, "--inherited"}
	// Collecting garbage while its libraries load would add a fifth to this call.
	// The daemon turns that on again.
	env := append(SystemEnv(), "GOGC=off", "GOMAXPROCS=1")
	if d.gatewayPort != "" {
		args, env = []string{GatewayArg, d.gatewayPort, socket}, SystemEnv()
	} else if text := d.idleTimeout; text != "" {
		if idle, err := time.ParseDuration(text); err != nil || idle <= 0 {
			return notADuration("KUBE_CRED_IDLE_TIMEOUT")
		}
		args = append(args, "--idle-timeout", text)
	}
	var claimed ipc.Claimed
	if err = ipc.MakePrivateDir(ipc.Dir(socket)); err == nil {
		claimed, err = ipc.Claim(socket, 0o600)
	}
	if _, explained := errors.AsType[*fault.Error](err); explained || errors.Is(err, ipc.ErrInUse) {
		return err
	} else if err != nil {
		return fault.Wrap(fault.NoDaemon, cannotListen{err}, ErrCannotListen.Error(), "set "+ipc.DirVariable+" to a short, writable directory")
	}
	defer claimed.Close()
	return StartInBackground(program, args, env, socket, claimed)
}

// StartInBackground hands a claimed socket to a new kube-credd. An older release
// starts a newer one this way, so the arguments and descriptors must stay as they are.
func StartInBackground(program string, args, env []string, socket string, claimed ipc.Claimed) error {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	log, err := ipc.OpenFile(LogPath(socket), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log = null
	}
	defer log.Close()
	if err := detach(program, args, env, null, log, claimed); err != nil {
		return fault.Wrap(fault.NoDaemon, err, "cannot start "+program, "reinstall kube-cred, or set KUBE_CRED_NO_DAEMON=1")
	}
	return nil
}

type cannotListen struct{ error }

func (cannotListen) Is(target error) bool { return target == ErrCannotListen }
