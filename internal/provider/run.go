package provider

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// settleTime is far more than a new run takes to lock its directory.
const settleTime = time.Minute

// run is one phase of a Terraform command, such as its plan.
type run struct {
	dir rundir.Dir
	// plugin is the kube-cred that the run's command leads to.
	plugin string
	// lock keeps other runs, and systemd's cleaner, from removing dir.
	lock    *os.File
	gateway sharedGateway
}

func beginRun() (*run, error) {
	self, err := os.Executable()
	if err == nil {
		self, err = filepath.EvalSymlinks(self)
	}
	if err != nil {
		return nil, err
	}
	return beginRunFrom(filepath.Dir(self))
}

// beginRunFrom takes the programs from one directory, and never from PATH: the
// lock file vouches only for those.
func beginRunFrom(programs string) (*run, error) {
	for _, name := range []string{"kube-cred", "kube-credd"} {
		if _, err := exec.LookPath(filepath.Join(programs, name+ipc.ProgramSuffix)); err != nil {
			return nil, fault.Wrap(fault.NoDaemon, err, "the provider's package is incomplete",
				"remove "+programs+" and run `terraform init`; a mirror must keep all three programs of the zip, and keep them executable")
		}
	}
	r := &run{plugin: filepath.Join(programs, "kube-cred"+ipc.ProgramSuffix)}
	if err := r.prepare(); err != nil {
		r.end()
		if _, explained := errors.AsType[*fault.Error](err); !explained {
			err = fault.Wrap(fault.Other, err, "cannot make a directory for the run", "set "+sys.TempVariable+" to a writable directory with some room")
		}
		return nil, err
	}
	return r, nil
}

// prepare uses the temporary directory, without which Terraform starts no provider.
func (r *run) prepare() error {
	removeAbandoned(os.TempDir())
	dir, err := sys.MakeTempDir(rundir.Prefix)
	if err != nil {
		return err
	}
	r.dir = rundir.Dir(dir)
	if r.lock, err = sys.OpenDirLock(dir); err != nil {
		return err
	}
	sys.Lock(r.lock)
	if err = r.dir.Link(r.plugin); err != nil {
		return err
	}
	if r.gateway, err = joinGateway(); err != nil {
		return err
	}
	key, err := sys.OpenOwn(r.dir.CAFile(r.gateway.port), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = key.Write(r.gateway.pair)
	return errors.Join(err, key.Close())
}

func (r *run) end() {
	_ = r.lock.Close()
	_ = sys.RemoveAll(string(r.dir)) // or else a later run does
	if r.gateway.reservation != nil {
		_ = r.gateway.reservation.Close()
	}
}

// removeAbandoned removes the directories of this user's runs that were killed.
func removeAbandoned(temp string) {
	entries, _ := os.ReadDir(temp) // making the new one says what is wrong
	for _, entry := range entries {
		path := filepath.Join(temp, entry.Name())
		if !strings.HasPrefix(entry.Name(), rundir.Prefix) || !entry.IsDir() || !sys.IsPrivate(path) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > settleTime && isAbandoned(path, sys.OpenDirLock) {
			_ = sys.RemoveAll(path)
		}
	}
}

// isAbandoned reports whether a file is still there after its lock has ended.
func isAbandoned(path string, open func(string) (*os.File, error)) bool {
	file, err := open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return sys.TryLock(file) && sys.StampOf(path) != sys.Stamp{}
}
