//go:build unix

package sys

import (
	"context"
	"os/exec"
	"syscall"
)

// Command is [exec.CommandContext] for a program of the user's. Each argument
// arrives as it is, or else starting it fails with a fault that says why.
func Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, path, args...)
}

// CheckBareArguments is for a program that a library starts. It refuses arguments
// that only [Command] could deliver as they are.
func CheckBareArguments(string, []string) error { return nil }

// StartUnattended starts a program with no terminal. kill ends it, and release
// must follow its end.
func StartUnattended(cmd *exec.Cmd) (kill, release func(), err error) {
	Detach(cmd)
	return func() { _ = cmd.Process.Kill() }, func() {}, cmd.Start()
}

// RunUnattended runs a [Command] with no terminal, so that it cannot prompt. The
// end of its context ends its children too.
func RunUnattended(cmd *exec.Cmd) error {
	Detach(cmd)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd.Run()
}
