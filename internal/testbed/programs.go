package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The programs for Windows have a version, so that a test can make a newer release of a copy.
const (
	WindowsRelease   = "0.0.1-under.test.1"
	WindowsLinkFlags = "-s -w -X github.com/kube-cred/kube-cred/internal/version.release=" + WindowsRelease
)

var (
	plainPrograms = Shared[string]{Start: func(tb testing.TB) string {
		tb.Helper()
		return build(tb, programs...)
	}}
	// The plugin does one thing at a time, and takes eight times as long to
	// start with the race detector.
	racePrograms = Shared[string]{Start: func(tb testing.TB) string {
		tb.Helper()
		dir := build(tb, "-race", "./cmd/kube-credd")
		for _, name := range []string{"kube-cred", providerProgram} {
			check(tb, os.Link(filepath.Join(plainPrograms.Get(tb), name+Exe), filepath.Join(dir, name+Exe)))
		}
		return dir
	}}
)

// Bin returns a directory that holds kube-cred, kube-credd and the provider:
// $KUBE_CRED_TEST_BIN, or a fresh build. Under -race, kube-credd has the detector too.
func Bin(tb testing.TB) string {
	tb.Helper()
	if racing() && os.Getenv("KUBE_CRED_TEST_BIN") == "" {
		return racePrograms.Get(tb)
	}
	return plainBin(tb)
}

func plainBin(tb testing.TB) string {
	tb.Helper()
	if dir := os.Getenv("KUBE_CRED_TEST_BIN"); dir != "" {
		return dir
	}
	return plainPrograms.Get(tb)
}

func build(tb testing.TB, args ...string) string {
	tb.Helper()
	dir := SharedDir(tb)
	cmd := exec.Command("go", append([]string{"build", "-ldflags=" + linkFlags, "-o", dir}, args...)...)
	cmd.Dir = Root()
	if output, err := cmd.CombinedOutput(); err != nil {
		tb.Fatalf("go build: %v\n%s", err, output)
	}
	return dir
}
