//go:build unix

package testbed

import (
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// startServer puts the program in the process group of a shell, which kills
// the group when its input closes. That happens however the test process ends.
func startServer(tb testing.TB, env []string, program string, args ...string) *server {
	tb.Helper()
	dir := tb.TempDir()
	s := &server{name: filepath.Base(program), log: filepath.Join(dir, "log"), exited: make(chan struct{})}
	log, err := os.Create(s.log)
	check(tb, err)
	defer log.Close()

	watchdog := exec.Command("/bin/sh", "-c", "read -r _; kill -s KILL 0")
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watchdog.StdinPipe()
	check(tb, err)
	check(tb, watchdog.Start())

	cmd := exec.Command(program, args...)
	cmd.Env = slices.Concat(noMetadata(tb), []string{"HOME=" + dir, "TMPDIR=" + dir, "PATH=" + SystemPath(tb)}, env)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: watchdog.Process.Pid}
	check(tb, cmd.Start())
	go func() {
		_ = cmd.Wait() // it is always killed
		close(s.exited)
	}()
	s.stop = sync.OnceFunc(func() {
		lifeline.Close()
		_ = watchdog.Wait() // so is this
		<-s.exited
	})
	tb.Cleanup(s.stop)
	return s
}

// Alive reports whether a process exists and has not ended. A container may
// have no init to reap those that have.
func Alive(pid int) bool {
	state := stateOf(pid)
	return state != "" && !strings.Contains(state, "Z")
}

// AwaitExit returns once the last thread of a process has ended, and so has
// closed its files. Until then, Linux shows it as a zombie with threads.
func AwaitExit(tb testing.TB, pid int) {
	tb.Helper()
	Eventually(tb, "process "+strconv.Itoa(pid)+" to end", func() bool {
		state := stateOf(pid)
		return state == "" || strings.Contains(state, "Z") && !strings.Contains(state, "l")
	})
}

func stateOf(pid int) string {
	state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
	return string(state)
}

// TerminateSelf sends this process SIGTERM, and returns once every handler has it.
func TerminateSelf() {
	arrived := make(chan os.Signal, 1)
	signal.Notify(arrived, syscall.SIGTERM)
	defer signal.Stop(arrived)
	_ = syscall.Kill(os.Getpid(), syscall.SIGTERM)
	<-arrived
}

// withoutForks keeps a new process from inheriting a program that is open for
// writing, which would make running it fail with "text file busy".
func withoutForks(write func() error) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	return write()
}

func lockFile(file *os.File) error { return syscall.Flock(int(file.Fd()), syscall.LOCK_EX) }
