package testbed

import (
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

// racing reports whether this test was built with -race. kube-credd then is too.
func racing() bool {
	info, _ := debug.ReadBuildInfo()
	return info != nil && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}

// watchRaces returns a GORACE under which a user's processes, even a worker whose
// output nobody reads, fail the test with their reports. A personal daemon
// inherits no variable, and reports to its log.
func watchRaces(tb testing.TB) string {
	tb.Helper()
	dir := SharedDir(tb)
	check(tb, os.Chmod(dir, 0o777))
	tb.Cleanup(func() {
		reports, _ := filepath.Glob(dir + "/*")
		for _, report := range reports {
			tb.Errorf("a program had a data race:\n%.6000s", ReadFile(tb, report))
		}
	})
	return "atexit_sleep_ms=0 log_path=" + dir + "/race"
}
