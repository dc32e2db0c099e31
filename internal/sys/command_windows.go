package sys

import (
	"context"
	"os/exec"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/plugin"
)

// Command is [exec.CommandContext] for a program of the user's. Each argument
// arrives as it is, or else starting it fails with a fault that says why.
//
// Add to its SysProcAttr, and never replace that: it holds a batch file's arguments.
func Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	program, err := exec.LookPath(path) // its ending decides how it is started
	if err == nil {
		program, err = filepath.Abs(program)
	}
	var attributes *syscall.SysProcAttr
	if err == nil {
		program, attributes, err = plugin.Launch(append([]string{program}, args...))
	}
	if err != nil {
		cmd := exec.CommandContext(ctx, path)
		cmd.Err, cmd.SysProcAttr = err, &syscall.SysProcAttr{}
		return cmd
	}
	cmd := exec.CommandContext(ctx, program, args...)
	if cmd.SysProcAttr = attributes; attributes.CmdLine != "" {
		cmd.Args = cmd.Args[:1] // so that cmd.exe can never get them unquoted
	}
	return cmd
}

// RunUnattended runs a [Command] on a console that has no window, which its
// children inherit. The end of its context ends them too.
func RunUnattended(cmd *exec.Cmd) error {
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW | plugin.CreateSuspended
	enclosed := make(chan func(), 1)
	cmd.Cancel = func() error {
		(<-enclosed)()
		return nil
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	kill, release := plugin.Enclose(cmd.Process)
	defer release()
	enclosed <- kill
	return cmd.Wait()
}
