package testbed

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"golang.org/x/sys/windows"
)

func startServer(tb testing.TB, _ []string, program string, _ ...string) *server {
	tb.Helper()
	Skip(tb, filepath.Base(program)+" is started only on Linux and macOS")
	return nil
}

// Alive reports whether a process exists and has not ended.
func Alive(pid int) bool {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return false
	}
	defer windows.Close(process)
	state, _ := windows.WaitForSingleObject(process, 0)
	return state != windows.WAIT_OBJECT_0
}

// AwaitExit returns once a process has ended, and so has closed its files.
func AwaitExit(tb testing.TB, pid int) {
	tb.Helper()
	Eventually(tb, "process "+strconv.Itoa(pid)+" to end", func() bool { return !Alive(pid) })
}

// withoutForks has nothing to do, since a new process inherits no file.
func withoutForks(write func() error) error { return write() }

func lockFile(file *os.File) error {
	return windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, new(windows.Overlapped))
}
