//go:build unix

package sys

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// TempVariable names the directory of [MakeTempDir].
const TempVariable = "TMPDIR"

func isNullDevice(path string) bool { return path == os.DevNull }

// RemoveAll is [os.RemoveAll].
func RemoveAll(dir string) error { return os.RemoveAll(dir) }

// TryLock takes the file's lock, which ends when it is closed, and reports
// whether nobody else had it. On a file system without locks, nobody has.
func TryLock(file *os.File) bool {
	err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
	return !errors.Is(err, syscall.EWOULDBLOCK) && !errors.Is(err, syscall.EINTR)
}

// Lock is [TryLock] that waits.
func Lock(file *os.File) {
	for errors.Is(syscall.Flock(int(file.Fd()), syscall.LOCK_EX), syscall.EINTR) {
		continue
	}
}

// Unlock ends the lock at once. A child that is being started shares it, so closing may not.
func Unlock(file *os.File) { _ = syscall.Flock(int(file.Fd()), syscall.LOCK_UN) }

// OpenDirLock opens what [Lock] takes to lock a directory.
func OpenDirLock(dir string) (*os.File, error) { return os.Open(dir) }

// IsPrivate reports whether only this user can put files in dir.
func IsPrivate(dir string) bool {
	var st unix.Stat_t
	return unix.Stat(dir, &st) == nil && int(st.Uid) == os.Geteuid() && st.Mode&0o022 == 0
}

// StampOf returns the file's present stamp.
func StampOf(path string) Stamp {
	var st unix.Stat_t
	if unix.Stat(path, &st) != nil {
		return Stamp{}
	}
	return Stamp{uint64(st.Dev), st.Ino, st.Size, st.Mtim.Nano(), st.Ctim.Nano()} //nolint:unconvert // Dev is narrower on macOS
}
