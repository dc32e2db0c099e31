//go:build unix

// Package bench measures the two programs against their targets. Run it with
// `make bench`. Each benchmark runs once and prints its own table.
package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// contender is one command of a comparison.
type contender struct {
	name string
	user *testbed.User
	argv []string
	// prepare runs before each round, off the clock.
	prepare func()
}

// inTurn runs the contenders one after another, round after round, so that all
// meet the same noise, and returns the median time of each.
func inTurn(b *testing.B, rounds int, contenders ...contender) []time.Duration {
	b.Helper()
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	check(b, err)
	defer null.Close()
	commands := make([]*exec.Cmd, len(contenders))
	for i, c := range contenders {
		commands[i] = c.user.Command(c.argv[0], c.argv[1:]...)
	}
	times := make([][]time.Duration, len(contenders))
	for round := range rounds {
		for turn := range contenders {
			i := (round + turn) % len(contenders)
			if contenders[i].prepare != nil {
				contenders[i].prepare()
			}
			times[i] = append(times[i], timeProcess(b, commands[i], null))
		}
	}
	medians := make([]time.Duration, len(contenders))
	for i := range times {
		medians[i] = percentile(times[i], 50)
	}
	return medians
}

// timeProcess bypasses os/exec, whose own cost would flatter every ratio.
func timeProcess(b *testing.B, cmd *exec.Cmd, null *os.File) time.Duration {
	b.Helper()
	attributes := &syscall.ProcAttr{Dir: cmd.Dir, Env: cmd.Env, Files: []uintptr{null.Fd(), null.Fd(), null.Fd()}}
	var status syscall.WaitStatus
	began := time.Now()
	pid, err := syscall.ForkExec(cmd.Path, cmd.Args, attributes)
	if err == nil {
		_, err = syscall.Wait4(pid, &status, 0, nil)
	}
	took := time.Since(began)
	if err != nil || status.ExitStatus() != 0 {
		b.Fatalf("%s: exit %d, %v", cmd.Args, status.ExitStatus(), err)
	}
	return took
}

func percentile(times []time.Duration, p int) time.Duration {
	slices.Sort(times)
	return times[len(times)*p/100]
}

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func ms(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

func each(total time.Duration, items int) string {
	return fmt.Sprint(total/time.Duration(items), " each")
}

func title(text string) { fmt.Printf("\n%s\n", text) }

func row(name, figure string, rest ...string) {
	fmt.Printf("  %-46s %12s", name, figure)
	for _, text := range rest {
		fmt.Printf("  %s", text)
	}
	fmt.Println()
}

func atMost(value, limit float64, unit string) string {
	return verdict(value <= limit, fmt.Sprintf("at most %g%s", limit, unit))
}

func atLeast(value, limit float64, unit string) string {
	return verdict(value >= limit, fmt.Sprintf("at least %g%s", limit, unit))
}

func verdict(met bool, target string) string {
	if met {
		return "(met: " + target + ")"
	}
	return "(MISSED: " + target + ")"
}

func times(r float64) string { return fmt.Sprintf("%6.2fx", r) }

// goBuild builds packages of this module into a new directory.
func goBuild(b *testing.B, env []string, args ...string) string {
	b.Helper()
	dir := b.TempDir()
	cmd := exec.Command("go", slices.Concat([]string{"build", "-o", dir + "/"}, args)...)
	cmd.Dir, cmd.Env = testbed.Root(), append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("go build: %v\n%s", err, output)
	}
	return dir
}

// newUser returns a user with example AWS keys and as many variables as a
// developer's shell has, all of which the plugin sends.
func newUser(b *testing.B) *testbed.User {
	b.Helper()
	u := testbed.NewUser(b)
	u.SetPairs("AWS_ACCESS_KEY_ID=AKIDEXAMPLE", "AWS_SECRET_ACCESS_KEY=example-secret-key",
		`KUBERNETES_EXEC_INFO={"kind":"ExecCredential","apiVersion":"client.authentication.k8s.io/v1beta1","spec":{"interactive":false}}`)
	for i := range 40 {
		u.Setenv("SHELL_VARIABLE_"+strconv.Itoa(i), "/usr/local/share/something/"+strconv.Itoa(i))
	}
	return u
}

func eksArgs(cluster string) []string {
	return []string{"--region", "eu-west-1", "eks", "get-token", "--cluster-name", cluster, "--output", "json"}
}

func kubeCred(args []string) []string { return append([]string{"kube-cred"}, args...) }

func socketOf(u *testbed.User) string { return filepath.Join(u.RuntimeDir, "kube-cred", "agent.sock") }

func check(b *testing.B, err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}
