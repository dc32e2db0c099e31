package testbed

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Exe ends the name of a program's file.
const Exe = ".exe"

const linkFlags = WindowsLinkFlags

// programs are built for every user.
var programs = []string{"./cmd/...", "./e2e/windows/programs/..."}

// SystemPath returns a PATH with Windows' own programs.
func SystemPath(testing.TB) string { return filepath.Join(os.Getenv("SystemRoot"), "System32") }

// SharedDir returns a new directory, with a space in its name.
func SharedDir(tb testing.TB) string {
	tb.Helper()
	dir, err := os.MkdirTemp("", "kc ")
	check(tb, err)
	tb.Cleanup(func() { // a program that has just ended may still hold its file
		within(5*time.Second, func() bool { return os.RemoveAll(dir) == nil })
	})
	resolved, err := filepath.EvalSymlinks(dir) // which spells out RUNNER~1
	check(tb, err)
	return resolved
}
