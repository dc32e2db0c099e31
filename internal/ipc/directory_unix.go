//go:build unix

package ipc

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"strconv"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// DirVariable moves the directory of a user's own daemon.
const DirVariable = "XDG_RUNTIME_DIR"

// PersonalSocketOf is [PersonalSocket] for a process with other variables.
func PersonalSocketOf(getenv func(string) string) string {
	// su and sudo can leave XDG_RUNTIME_DIR naming another user's directory.
	var st syscall.Stat_t
	if dir := getenv(DirVariable); dir != "" && dir[0] == '/' && syscall.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid() {
		return dir + "/kube-cred/agent.sock"
	}
	return ownDirIn(cmp.Or(getenv("TMPDIR"), "/tmp")) + "/agent.sock"
}

// OwnDir names a directory of this user's that is the same in every session.
func OwnDir() string { return ownDirIn("/tmp") }

func ownDirIn(shared string) string { return shared + "/kube-cred-" + strconv.Itoa(os.Geteuid()) }

// Dir returns the directory that holds the socket.
func Dir(socket string) string {
	for i := len(socket) - 1; i >= 0; i-- {
		if socket[i] == '/' {
			return socket[:max(i, 1)]
		}
	}
	return "."
}

// MakePrivateDir makes sure that dir exists and that only this uid can enter
// it. One that another uid owns is left alone, with a [fault.Error].
func MakePrivateDir(dir string) error {
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	var st syscall.Stat_t
	if err := syscall.Lstat(dir, &st); err != nil {
		return &fs.PathError{Op: "lstat", Path: dir, Err: err}
	}
	const hint = "set " + DirVariable + " to a directory of your own, or set KUBE_CRED_NO_DAEMON=1"
	switch {
	case int(st.Uid) != os.Geteuid():
		return fault.New(fault.NoDaemon, dir+" belongs to another user (uid "+strconv.Itoa(int(st.Uid))+")", hint)
	case st.Mode&syscall.S_IFMT != syscall.S_IFDIR:
		return fault.New(fault.NoDaemon, dir+" is not a directory", "remove it, or "+hint)
	case st.Mode&0o077 != 0:
		return os.Chmod(dir, 0o700)
	}
	return nil
}

// OpenOwn is [os.OpenFile] for a file of ours, which may not be a link to another.
func OpenOwn(path string, flags int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, flags|syscall.O_NOFOLLOW, mode)
}

// IsAbs reports whether a path is absolute.
func IsAbs(path string) bool { return path != "" && path[0] == '/' }

// ProgramSuffix ends the file name of each of our programs.
const ProgramSuffix = ""

// OpenFile is [os.OpenFile], which Windows has to imitate.
func OpenFile(path string, flags int, mode fs.FileMode) (*os.File, error) {
	return os.OpenFile(path, flags, mode)
}

// CreateTemp is [os.CreateTemp], likewise.
func CreateTemp(dir, pattern string) (*os.File, error) { return os.CreateTemp(dir, pattern) }
