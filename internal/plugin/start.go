package plugin

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

// ErrCannotListen says that there is nowhere to put a socket, as on a full or
// read-only disk. The call can still be served without a daemon.
var ErrCannotListen = errors.New("cannot create the daemon's socket")

// LogPath returns where a daemon that started by itself logs.
func LogPath(socket string) string { return ipc.Dir(socket) + "/agent.log" }

// start listens on the daemon's behalf and hands the socket over, so
// callers queue in its backlog instead of polling while the daemon starts.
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
	env := []string{"GOGC=off", "GOMAXPROCS=1"}
	if d.gatewayPort != "" {
		args, env = []string{GatewayArg, d.gatewayPort, socket}, nil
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
		return fault.Wrap(fault.NoDaemon, cannotListen{err}, ErrCannotListen.Error(), "set XDG_RUNTIME_DIR to a short, writable directory")
	}
	defer claimed.Close()
	return StartInBackground(program, args, env, socket, claimed)
}

// StartInBackground hands a claimed socket to a new kube-credd. An older release
// starts a newer one this way, so the arguments and descriptors must stay as they are.
func StartInBackground(program string, args, env []string, socket string, claimed ipc.Claimed) error {
	name := program
	if !strings.HasSuffix(name, "/kube-credd") { // by which a frozen one is recognised
		name = "kube-credd"
	}

	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	defer null.Close()
	log, err := os.OpenFile(LogPath(socket), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		log = null
	}
	defer log.Close()

	pid, err := syscall.ForkExec(program, append([]string{name}, args...), &syscall.ProcAttr{
		Dir:   "/",
		Env:   env,
		Files: []uintptr{null.Fd(), null.Fd(), log.Fd(), ipc.ListenerFD: claimed.Listener.Fd(), ipc.LockFD: claimed.Lock.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err != nil {
		return fault.Wrap(fault.NoDaemon, err, "cannot start "+program, "reinstall kube-cred, or set KUBE_CRED_NO_DAEMON=1")
	}
	go func() { _, _ = syscall.Wait4(pid, nil, 0, nil) }() // `run` can outlive a daemon
	return nil
}

type cannotListen struct{ error }

func (cannotListen) Is(target error) bool { return target == ErrCannotListen }

// FindProgram finds kube-cred or kube-credd beside this program, or else on PATH.
func FindProgram(name string) (string, error) {
	dirs := strings.Split(os.Getenv("PATH"), ":")
	if self, err := os.Executable(); err == nil {
		if rundir.Of(self) != "" { // macOS names the link that was run
			self, _ = os.Readlink(self)
		}
		dirs = append([]string{ipc.Dir(self)}, dirs...)
	}
	for _, dir := range dirs { // as in os/exec, the working directory never supplies a program
		if info, err := os.Stat(dir + "/" + name); err == nil && strings.HasPrefix(dir, "/") && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return dir + "/" + name, nil
		}
	}
	return "", fault.New(fault.NoDaemon, name+" is neither beside this program nor on PATH",
		"install both kube-cred and kube-credd; in a job with a sidecar, set KUBE_CRED_SOCKET, and ask only for credentials")
}
