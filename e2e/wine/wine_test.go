//go:build linux && amd64

// Package wine runs the tests for Windows under Wine, against servers on Linux.
package wine

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

var (
	packages = flag.String("packages", "", "the `packages` to test, from the repository's root (default all that differ)")
	only     = flag.String("only", "", "run only the tests for Windows that match this `pattern`")
)

func TestMain(m *testing.M) { testbed.Main(m) }

var script = filepath.Join(testbed.Root(), "scripts", "wine.sh")

// wine is a prefix that is ready, and the programs for it.
type wine struct{ prefix, bin string }

var sharedWine = testbed.Shared[func(testing.TB) wine]{Start: startWine}

// startWine begins what takes long, and returns the wait for it.
func startWine(tb testing.TB) func(testing.TB) wine {
	tb.Helper()
	testbed.SystemProgram(tb, "wine", "wine and wine64")
	w := wine{prefix: os.Getenv("WINEPREFIX"), bin: filepath.Join(testbed.SharedDir(tb), "Program Files")}
	if w.prefix == "" {
		w.prefix = testbed.SharedDir(tb)
		tb.Cleanup(func() {
			_ = w.command("wineserver", "-k").Run() // it may never have started
			_ = w.command("wineserver", "-w").Run()
		})
	}
	var steps sync.WaitGroup
	var failures [2]error
	tb.Cleanup(steps.Wait)
	for i, step := range []*exec.Cmd{w.command(script), w.command("go", "build", "-ldflags="+testbed.WindowsLinkFlags, "-o", w.bin+"/", "./cmd/...", "./e2e/windows/programs/...")} {
		steps.Go(func() {
			if output, err := step.CombinedOutput(); err != nil {
				failures[i] = fmt.Errorf("%s: %w\n%s", step, err, output)
			}
		})
	}
	return func(tb testing.TB) wine {
		tb.Helper()
		steps.Wait()
		if err := errors.Join(failures[:]...); err != nil {
			tb.Fatal(err)
		}
		return w
	}
}

func (w wine) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Dir = testbed.Root()
	cmd.Env = append(os.Environ(), "GOOS=windows", "CGO_ENABLED=0", "WINEPREFIX="+w.prefix, "KUBE_CRED_TEST_BIN="+onDriveZ(w.bin))
	return cmd
}

// onDriveZ is how a Windows program names a file of the host.
func onDriveZ(path string) string { return "Z:" + strings.ReplaceAll(path, "/", `\`) }

func skipIfChosen(t *testing.T) {
	t.Helper()
	if *packages != "" || *only != "" {
		t.Skip("other tests were chosen")
	}
}

// differing lists the packages that have a file for Windows.
func differing(t *testing.T) []string {
	t.Helper()
	found := []string{"./e2e/windows"}
	for _, top := range []string{"cmd", "internal"} {
		if err := fs.WalkDir(os.DirFS(testbed.Root()), top, func(path string, _ fs.DirEntry, err error) error {
			if strings.HasSuffix(path, "_windows.go") || strings.HasSuffix(path, "_windows_test.go") {
				found = append(found, "./"+filepath.Dir(path))
			}
			return err
		}); err != nil {
			t.Fatal(err)
		}
	}
	slices.Sort(found)
	return slices.Compact(found)
}

func TestUnderWine(t *testing.T) {
	t.Parallel()
	ready := sharedWine.Get(t)
	vault := testbed.StartVault(t, testbed.VaultOptions{})
	vault.ConnectCluster(t, testbed.SharedCluster(t))
	servers := testbed.Lend(t, vault)
	names := strings.Fields(*packages)
	if len(names) == 0 {
		names = differing(t)
	}
	w := ready(t)
	cmd := w.command("go", append([]string{"test", "-json", "-vet=off", "-count=1", "-ldflags=-s -w", "-parallel=4", "-timeout=15m", "-exec", script, "-run", *only}, names...)...)
	cmd.Env, cmd.Stderr = append(cmd.Env, servers), os.Stderr
	events, err := cmd.Output()
	if report(t, events) == 0 || err != nil && !t.Failed() {
		t.Errorf("no test passed, or go test itself failed: %v", err)
	}
}

// outcome is that of a test, or of a package as a whole.
type outcome struct {
	action, output string
	seconds        float64
}

// report repeats what `go test -json` found as subtests, and counts those that passed.
func report(t *testing.T, events []byte) (passed int) {
	t.Helper()
	outcomes := map[string]outcome{}
	for decoder := json.NewDecoder(bytes.NewReader(events)); decoder.More(); {
		var event struct {
			Action, Package, ImportPath, Test, Output string
			Elapsed                                   float64
		}
		if err := decoder.Decode(&event); err != nil {
			t.Fatal(err)
		}
		name := filepath.Join(strings.TrimPrefix(cmp.Or(event.Package, event.ImportPath), "github.com/kube-cred/kube-cred/"), event.Test)
		o := outcomes[name]
		if o.output += event.Output; event.Output == "" {
			o.action, o.seconds = event.Action, event.Elapsed
		}
		if outcomes[name] = o; event.Action == "pass" && event.Test != "" {
			passed++
		}
	}
	for _, name := range slices.Sorted(maps.Keys(outcomes)) {
		t.Run(name, func(t *testing.T) {
			o := outcomes[name]
			_, reason, excused := strings.Cut(o.output, testbed.WineCannot)
			switch {
			case o.action == "pass":
				t.Logf("%.1f s", o.seconds)
			case o.action == "skip" && strings.Contains(o.output, "[no test files]"):
			case o.action == "skip" && excused:
				reason, _, _ = strings.Cut(reason, "\n")
				testbed.Skip(t, testbed.WineCannot+reason)
			default:
				t.Errorf("%s\n%s", o.action, o.output)
			}
		})
	}
	return passed
}
