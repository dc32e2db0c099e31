package sys

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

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
