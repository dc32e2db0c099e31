//go:build unix

package ipc

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Claimed is a listening socket with the lock that shows its owner to be alive.
// macOS refuses a connection to a busy socket just as it does to a dead one,
// so a refusal alone proves nothing.
type Claimed struct {
	Listener, Lock *os.File
}

// The descriptors in which a daemon inherits a [Claimed] from the plugin.
const (
	ListenerFD = 3
	LockFD     = 4
)

// Inherited returns what the plugin claimed for this process.
func Inherited(path string) Claimed {
	syscall.CloseOnExec(ListenerFD)
	syscall.CloseOnExec(LockFD)
	_ = syscall.Listen(ListenerFD, backlog) // the kernel names the last to listen as the peer
	return Claimed{Listener: os.NewFile(ListenerFD, path), Lock: os.NewFile(LockFD, "lock")}
}

// backlog is how many connections may wait to be accepted.
const backlog = 4096

// Close releases this process's hold.
func (c Claimed) Close() {
	_ = c.Listener.Close()
	_ = c.Lock.Close()
}

// Claim listens at path. Of any number of racing processes exactly one
// succeeds. A dead socket is replaced, and a live one gives [ErrInUse].
func Claim(path string, mode fs.FileMode) (Claimed, error) {
	if err := CheckPath(path); err != nil {
		return Claimed{}, err
	}
	unlock, err := lockDir(Dir(path))
	if err != nil {
		return Claimed{}, err
	}
	defer unlock()

	lockPath := path + ".lock"
	switch info, err := os.Lstat(path); {
	case err != nil:
		// A daemon that lost its socket may still hold the old lock.
		_ = os.Remove(lockPath)
	case info.Mode().Type() != fs.ModeSocket:
		return Claimed{}, fault.New(fault.NoDaemon, path+" exists and is not a socket", "move it away, or choose another path")
	case !refusesConnections(path):
		return Claimed{}, ErrInUse
	}
	lock, err := OpenOwn(lockPath, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return Claimed{}, err
	}
	if syscall.Flock(int(lock.Fd()), syscall.LOCK_EX|syscall.LOCK_NB) == syscall.EWOULDBLOCK { //nolint:errorlint // a bare errno
		_ = lock.Close()
		return Claimed{}, ErrInUse
	}
	listener, err := listen(path, mode)
	if err != nil {
		_ = lock.Close()
		return Claimed{}, &fs.PathError{Op: "listen", Path: path, Err: err}
	}
	return Claimed{Listener: listener, Lock: lock}, nil
}

// CheckPath explains a path that is too long for a socket, which the kernel
// would only call invalid.
func CheckPath(path string) error {
	if len(path) > maxSocketPath {
		return errors.New("the socket path " + path + " is longer than the system's limit of " + strconv.Itoa(maxSocketPath) + " bytes")
	}
	return nil
}

func refusesConnections(path string) bool {
	conn, err := Dial(path, time.Now().Add(time.Second))
	if err == nil {
		conn.Close()
	}
	return errors.Is(err, syscall.ECONNREFUSED)
}

func listen(path string, mode fs.FileMode) (*os.File, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	_ = os.Remove(path)
	if err = syscall.Bind(fd, &syscall.SockaddrUnix{Name: path}); err == nil {
		err = os.Chmod(path, mode)
	}
	if err == nil {
		err = syscall.Listen(fd, backlog)
	}
	if err != nil {
		_ = syscall.Close(fd)
		return nil, err
	}
	return os.NewFile(uintptr(fd), path), nil
}

// lockDir serialises claims. It gives up waiting after a while, since anyone
// who can read the directory can hold its lock for ever.
func lockDir(dir string) (unlock func(), err error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	fd := int(f.Fd())
	for giveUp := time.Now().Add(5 * time.Second); time.Now().Before(giveUp); time.Sleep(time.Millisecond) {
		if syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB) != syscall.EWOULDBLOCK { //nolint:errorlint // a bare errno
			break
		}
	}
	return func() {
		_ = syscall.Flock(fd, syscall.LOCK_UN)
		_ = f.Close()
	}, nil
}
