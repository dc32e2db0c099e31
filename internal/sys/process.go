package sys

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Detach keeps a program that is yet to start from the terminal and its signals.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// IsRunning reports whether there is a process of that id.
func IsRunning(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// ShellJob names the pipeline or command line that this process belongs to.
func ShellJob() string { return strconv.Itoa(syscall.Getpgrp()) }

// InterruptedStatus is the exit status of a command that Ctrl-C ended.
const InterruptedStatus = 128 + int(syscall.SIGINT)

// UntilStopped returns a context that ends when the process is asked to, by a
// service manager or its terminal. The process then has to end by itself.
func UntilStopped(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

// UntilInterrupted is [UntilStopped] for a prompt, which Ctrl-\ ends too.
func UntilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
}

// SurviveBrokenPipes keeps the process alive when the reader of its output leaves.
// Ignoring the signal would do, but helper programs would inherit that.
func SurviveBrokenPipes() { signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) }

// HasInput waits up to that long for something to read, and reads nothing. macOS
// has no poll for terminals.
func HasInput(file *os.File, wait time.Duration) bool {
	var readable unix.FdSet
	fd, limit := int(file.Fd()), unix.NsecToTimeval(int64(wait))
	readable.Set(fd)
	n, err := unix.Select(fd+1, &readable, nil, nil, &limit)
	return n > 0 || err != nil && !errors.Is(err, unix.EINTR)
}
