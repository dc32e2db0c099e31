//go:build unix

package testbed

import (
	"os"
	"testing"
)

// NoSuchFile is in the system's error for one.
const NoSuchFile = "no such file"

// Symlink is [os.Symlink].
func Symlink(tb testing.TB, target, link string) {
	tb.Helper()
	check(tb, os.Symlink(target, link))
}

// IsPrivate reports whether a file is for its user alone.
func IsPrivate(tb testing.TB, path string) bool {
	tb.Helper()
	info, err := os.Stat(path)
	check(tb, err)
	return info.Mode() == 0o600
}

// MakePrivate closes a file to other users.
func MakePrivate(tb testing.TB, path string) {
	tb.Helper()
	check(tb, os.Chmod(path, 0o600))
}
