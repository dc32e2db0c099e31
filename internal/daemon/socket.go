package daemon

import (
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// socket is the daemon's hold on its path.
type socket struct {
	path     string
	listener *net.UnixListener
	lock     *os.File
	file     fs.FileInfo
}

func (s *settings) makeSocketDir() error {
	var err error
	switch dir := ipc.Dir(s.socket); {
	case s.inherited:
	case s.sidecar:
		err = makeSharedDir(dir)
	case s.socket == ipc.PersonalSocket():
		err = ipc.MakePrivateDir(dir)
	default:
		err = os.MkdirAll(dir, 0o700)
	}
	return cannotListen(s.socket, err)
}

// makeSharedDir lets jobs enter each directory that it makes, whatever the umask.
func makeSharedDir(dir string) error {
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := makeSharedDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.Chmod(dir, 0o755)
}

// claimSocket listens at the daemon's path.
func (s *settings) claimSocket() (*socket, error) {
	if s.inherited {
		return adopt(s.socket, ipc.Inherited(s.socket))
	}
	mode := fs.FileMode(0o600)
	if s.sidecar {
		mode = 0o666 // the peer's uid decides, not the file's mode
	}
	claimed, err := ipc.Claim(s.socket, mode)
	if errors.Is(err, ipc.ErrInUse) {
		return nil, fault.New(fault.NoDaemon, "another daemon already listens at "+s.socket, "stop it with `kube-cred daemon stop`, or choose another --socket")
	} else if err != nil {
		return nil, cannotListen(s.socket, err)
	}
	return adopt(s.socket, claimed)
}

func adopt(path string, claimed ipc.Claimed) (*socket, error) {
	defer claimed.Listener.Close()
	listener, err := net.FileListener(claimed.Listener)
	if err != nil {
		return nil, cannotListen(path, err)
	}
	file, _ := os.Lstat(path) // if it has gone already, lost says so
	return &socket{path: path, listener: listener.(*net.UnixListener), lock: claimed.Lock, file: file}, nil
}

func cannotListen(path string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained {
		return err
	}
	return fault.Wrap(fault.NoDaemon, err, "cannot listen at "+path, "choose a short path in a directory that this user can write")
}

// lost reports whether the path no longer leads to this daemon.
func (s *socket) lost() bool {
	present, err := os.Lstat(s.path)
	return err != nil || s.file == nil || !os.SameFile(present, s.file)
}

// close unlinks first, so that no caller finds a path that refuses it.
func (s *socket) close() {
	if !s.lost() {
		_ = os.Remove(s.path)
	}
	_ = s.listener.Close()
	_ = s.lock.Close()
}
