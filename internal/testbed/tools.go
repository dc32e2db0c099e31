// Package testbed starts the real servers and throwaway users that tests need.
// Everything listens on loopback and is cleaned up with the test that made it.
package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync"
	"testing"
	"time"
)

// maxWait bounds every wait. It is long because machines are sometimes busy.
const maxWait = 2 * time.Minute

// Root returns the repository's directory.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(file, "..", "..", "..")
}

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

// built is shared by all the tests of a process, because linking takes seconds.
var built struct {
	once sync.Once
	dir  string
	err  error
}

// Bin returns a directory that holds kube-cred and kube-credd:
// $KUBE_CRED_TEST_BIN, or a fresh build that [Main] removes.
func Bin(tb testing.TB) string {
	tb.Helper()
	if dir := os.Getenv("KUBE_CRED_TEST_BIN"); dir != "" {
		return dir
	}
	built.once.Do(func() { built.dir, built.err = build() })
	if built.err != nil {
		tb.Fatal(built.err)
	}
	return built.dir
}

func build() (string, error) {
	dir, err := os.MkdirTemp("", "kube-cred-bin")
	if err != nil {
		return "", err
	}
	cmd := exec.Command("go", "build", "-race="+strconv.FormatBool(racing()), "-o", dir, "./cmd/...")
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		return dir, fmt.Errorf("go build: %w\n%s", err, output)
	}
	return dir, os.Chmod(dir, 0o755) // some tests run the programs as other uids
}

// Main is the body of TestMain in a package that uses [Bin] or [NewUser].
func Main(m *testing.M) {
	code := m.Run()
	if built.dir != "" {
		os.RemoveAll(built.dir)
	}
	os.Exit(code)
}

// Eventually waits until done reports true.
func Eventually(tb testing.TB, what string, done func() bool) {
	tb.Helper()
	for deadline := time.Now().Add(maxWait); !done(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			tb.Fatalf("gave up waiting for %s", what)
		}
	}
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
