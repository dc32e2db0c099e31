// Package testbed starts the real servers and throwaway users that tests need.
// Everything listens on loopback and is cleaned up with the test that made it.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"
)

// maxWait bounds every wait. It is long because machines are sometimes busy.
const maxWait = 5 * time.Minute

// Root returns the repository's directory.
func Root() string { return root }

// root gets its drive, under Wine, before any test moves to another.
var root = func() string {
	_, file, _, _ := runtime.Caller(0)
	dir, _ := filepath.Abs(filepath.Join(file, "..", "..", ".."))
	return dir
}()

func toolSet(set string) string {
	if dir := os.Getenv("KUBE_CRED_TOOLS"); dir != "" {
		return filepath.Join(dir, set)
	}
	return filepath.Join(Root(), ".tools", set)
}

// Tool returns the path of a program that scripts/tools.sh installs. If it is
// missing, the test fails when CI=true and is skipped elsewhere.
func Tool(tb testing.TB, set, name string) string {
	tb.Helper()
	return installed(tb, set, "bin/"+name)
}

// SystemProgram is [Tool] for a program that only the system's packages have.
func SystemProgram(tb testing.TB, name, packages string) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short leaves out the tests that need " + name)
	}
	path, err := exec.LookPath(name)
	if err != nil {
		missing(tb, fmt.Sprintf("there is no %s: install the packages %s", name, packages))
	}
	return path
}

func installed(tb testing.TB, set, name string) string {
	tb.Helper()
	if testing.Short() {
		tb.Skip("-short leaves out the tests that need " + name)
	}
	path := filepath.Join(toolSet(set), name)
	if _, err := os.Stat(path); err != nil {
		missing(tb, fmt.Sprintf("%s is not installed: run scripts/tools.sh %s", name, set))
	}
	return path
}

func missing(tb testing.TB, problem string) {
	tb.Helper()
	if os.Getenv("CI") == "true" {
		tb.Fatal(problem)
	}
	Skip(tb, problem)
}

// Skip skips the test, and says why even without -v.
func Skip(tb testing.TB, why string) {
	tb.Helper()
	fmt.Fprintf(os.Stderr, "SKIPPED %s: %s\n", tb.Name(), why)
	tb.Skip(why)
}

// Eventually waits until done reports true.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	if !within(maxWait, done) {
		tb.Fatalf("gave up waiting for %s", what)
	}
}

// within asks ever more rarely, since many a check starts a program.
func within(limit time.Duration, done func() bool) bool {
	for began := time.Now(); !done(); {
		waited := time.Since(began)
		if waited > limit {
			return false
		}
		time.Sleep(min(5*time.Millisecond+waited/4, 250*time.Millisecond))
	}
	return true
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
