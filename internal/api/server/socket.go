package server

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// MakeDir makes the directory of a socket that this process is to claim.
func (o Options) MakeDir() error {
	var err error
	switch dir := ipc.Dir(o.Path); {
	case o.Sidecar:
		err = makeSharedDir(dir)
	case o.Inherited || o.Path == ipc.PersonalSocket():
		err = ipc.MakePrivateDir(dir)
	default:
		err = os.MkdirAll(dir, 0o700)
	}
	return cannotListen(o.Path, err)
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

func (s *Server) claim() (*sys.Listener, error) {
	mode := fs.FileMode(0o600)
	if s.Sidecar {
		mode = 0o666 // the peer's uid decides, not the file's mode
	}
	claimed, err := ipc.Claim(s.Path, mode)
	if errors.Is(err, ipc.ErrInUse) {
		return nil, fault.New(fault.NoDaemon, "another daemon already listens at "+s.Path, "stop it with `kube-cred daemon stop`, or choose another --socket")
	} else if err != nil {
		return nil, cannotListen(s.Path, err)
	}
	return adopt(s.Path, claimed)
}

func adopt(path string, claimed ipc.Claimed) (*sys.Listener, error) {
	listener, err := sys.Listen(path, claimed)
	if err != nil {
		claimed.Close()
	}
	return listener, cannotListen(path, err)
}

func cannotListen(path string, err error) error {
	if _, explained := errors.AsType[*fault.Error](err); err == nil || explained {
		return err
	}
	return fault.Wrap(fault.NoDaemon, err, "cannot listen at "+path, "choose a short path in a directory that this user can write")
}

// Lost reports whether the path no longer leads to this process, as after a clean-up of /tmp.
func (s *Server) Lost() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.socket.Lost()
}

// ListenAgain makes a lost socket anew.
func (s *Server) ListenAgain() error {
	if err := s.MakeDir(); err != nil {
		return err
	}
	next, err := s.claim()
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.socket.Stop()
	s.socket.Claimed.Close()
	s.socket = next
	s.startAccepting(next)
	return nil
}
