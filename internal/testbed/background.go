package testbed

import (
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// Process is a user's program that runs while the test goes on.
type Process struct {
	PID int

	tb             testing.TB
	cmd            *exec.Cmd
	stdout, stderr string
	exited         chan struct{}
}

// Start starts a program, which is killed if it is still running when the test ends.
func (u *User) Start(name string, args ...string) *Process {
	tb := u.tb
	tb.Helper()
	dir := tb.TempDir()
	p := &Process{tb: tb, cmd: u.Command(name, args...), stdout: dir + "/stdout", stderr: dir + "/stderr", exited: make(chan struct{})}
	stdout, err := os.Create(p.stdout)
	check(tb, err)
	defer stdout.Close()
	stderr, err := os.Create(p.stderr)
	check(tb, err)
	defer stderr.Close()
	p.cmd.Stdout, p.cmd.Stderr = stdout, stderr
	check(tb, p.cmd.Start())
	p.PID = p.cmd.Process.Pid
	go func() {
		_ = p.cmd.Wait() // ProcessState has the outcome
		close(p.exited)
	}()
	tb.Cleanup(func() {
		p.Signal(syscall.SIGKILL)
		<-p.exited
	})
	return p
}

// Signal does nothing once the program has ended.
func (p *Process) Signal(signal syscall.Signal) { _ = p.cmd.Process.Signal(signal) }

// Running reports whether the program has yet to end.
func (p *Process) Running() bool {
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// Output returns what the program has printed so far.
func (p *Process) Output() Result {
	p.tb.Helper()
	return Result{Stdout: ReadFile(p.tb, p.stdout), Stderr: ReadFile(p.tb, p.stderr)}
}

// Wait returns how the program ended.
func (p *Process) Wait() Result {
	p.tb.Helper()
	Eventually(p.tb, filepath.Base(p.cmd.Path)+" to end", func() bool { return !p.Running() })
	result := p.Output()
	result.Code = p.cmd.ProcessState.ExitCode()
	return result
}

// AwaitText returns what read does once that has each of the phrases. It is for
// logs and the like, which may be written after the answer that a test has seen.
func AwaitText(tb testing.TB, read func() string, phrases ...string) (text string) {
	tb.Helper()
	if !within(maxWait, func() bool {
		text = read()
		return !slices.ContainsFunc(phrases, func(phrase string) bool { return !strings.Contains(text, phrase) })
	}) {
		tb.Fatalf("gave up waiting for %q in:\n%s", phrases, text)
	}
	return text
}

// DaemonInfo is what `kube-cred daemon status --json` prints.
type DaemonInfo struct {
	PID        int    `json:"pid"`
	Socket     string `json:"socket"`
	Goroutines int    `json:"goroutines"`
}

// Daemon describes the user's daemon. It is zero if none is running.
func (u *User) Daemon() DaemonInfo {
	u.tb.Helper()
	var info DaemonInfo
	if result := u.Run(filepath.Join(plainBin(u.tb), "kube-cred"+Exe), "daemon", "status", "--json"); result.Code == 0 {
		check(u.tb, json.Unmarshal([]byte(result.Stdout), &info))
	}
	return info
}

// KillDaemon ends the user's daemon without warning, and returns once it is gone.
func (u *User) KillDaemon() {
	u.tb.Helper()
	pid := u.Daemon().PID
	if pid == 0 {
		u.tb.Fatal("there is no daemon to kill")
	}
	process, err := os.FindProcess(pid)
	check(u.tb, err)
	check(u.tb, errors.Join(process.Kill(), process.Release()))
	AwaitExit(u.tb, pid)
}
