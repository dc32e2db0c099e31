package ipc

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// DirVariable moves the directory of a user's own daemon.
const DirVariable = "LOCALAPPDATA"

// ProgramSuffix ends the file name of each of our programs.
const ProgramSuffix = ".exe"

// PersonalSocketOf is [PersonalSocket] for a process with other variables.
func PersonalSocketOf(getenv func(string) string) string { return ownDirOf(getenv) + `\agent.sock` }

// OwnDir names a directory of this user's that is the same in every session.
func OwnDir() string { return ownDirOf(os.Getenv) }

func ownDirOf(getenv func(string) string) string {
	local := getenv(DirVariable)
	if !IsAbs(local) {
		local = profileDir() + `\AppData\Local`
	}
	dir := strings.TrimRight(local, `\/`) + `\kube-cred\run`
	if self().elevated { // a daemon runs programs for its callers, and must not lend them its rights
		dir += "-elevated"
	}
	return dir
}

func profileDir() (dir string) {
	if token, err := syscall.OpenCurrentProcessToken(); err == nil {
		defer token.Close()
		dir, _ = token.GetUserProfileDirectory() // making a directory in it says what is wrong
	}
	return dir
}

// IsAbs reports whether a path names its drive or server, and starts at the root.
func IsAbs(path string) bool {
	return len(path) > 2 && (path[1] == ':' && os.IsPathSeparator(path[2]) || os.IsPathSeparator(path[0]) && os.IsPathSeparator(path[1]))
}

// Dir returns the directory that holds the socket.
func Dir(socket string) string {
	if isPipe(socket) {
		return OwnDir()
	}
	switch i := strings.LastIndexAny(socket, `\/`); {
	case i < 0:
		return "."
	case i == 0 || socket[i-1] == ':':
		return socket[:i+1]
	default:
		return socket[:i]
	}
}

// MakePrivateDir makes sure that dir exists and that only this user can enter
// it. One that another user owns is left alone, with a [fault.Error].
func MakePrivateDir(dir string) error {
	info, err := os.Lstat(dir)
	if errors.Is(err, fs.ErrNotExist) {
		if err = createPrivateDir(dir); err == nil || errors.Is(err, fs.ErrExist) {
			info, err = os.Lstat(dir)
		}
	}
	if err != nil {
		return err
	}
	const hint = "set " + DirVariable + " to a directory of your own, or set KUBE_CRED_NO_DAEMON=1"
	switch owned, closed, err := rightsOf(dir); {
	case !info.IsDir():
		return fault.New(fault.NoDaemon, dir+" is not a directory", "remove it, or "+hint)
	case err != nil:
		return err
	case !owned:
		return fault.New(fault.NoDaemon, dir+" belongs to another user", hint)
	case !closed:
		return Restrict(dir, true)
	}
	return nil
}

func createPrivateDir(dir string) error {
	if err := os.MkdirAll(Dir(dir), 0o700); err != nil {
		return err
	}
	name, err := syscall.UTF16PtrFromString(dir)
	if err == nil {
		err = withRights(privateRights(true), func(attributes *syscall.SecurityAttributes) error { return syscall.CreateDirectory(name, attributes) })
	}
	if err != nil {
		return &fs.PathError{Op: "mkdir", Path: dir, Err: err}
	}
	return nil
}
