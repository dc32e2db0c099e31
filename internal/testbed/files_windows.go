package testbed

import (
	"os"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// NoSuchFile is in the system's error for one.
var NoSuchFile = syscall.ERROR_FILE_NOT_FOUND.Error()

// Symlink is [os.Symlink], which takes an administrator or Developer Mode.
func Symlink(tb testing.TB, target, link string) {
	tb.Helper()
	SkipUnderWine(tb, "make a symbolic link")
	check(tb, os.Symlink(target, link))
}

// IsPrivate reports whether a file is for its user alone.
func IsPrivate(_ testing.TB, path string) bool { return ipc.IsPrivate(path) }

// MakePrivate closes a file to other users.
func MakePrivate(tb testing.TB, path string) {
	tb.Helper()
	check(tb, ipc.Restrict(path, false))
}
