package sys

import (
	"context"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/fault"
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

// CheckBareArguments is for a program that a library starts. It refuses arguments
// that only [Command] could deliver as they are.
func CheckBareArguments(path string, args []string) error {
	const acting = `&|<>^()%!"`
	if plugin.IsBatchFile(path) && strings.ContainsAny(strings.Join(args, ""), acting) {
		return fault.New(fault.Usage, "cannot run the batch file "+path+": cmd.exe would act on one of "+acting+" in its arguments", "move that argument into the batch file")
	}
	return nil
}

// StartUnattended starts a program on a console that has no window, which its
// children inherit. kill ends them all, and release must follow its end.
func StartUnattended(cmd *exec.Cmd) (kill, release func(), err error) {
	Detach(cmd)
	cmd.SysProcAttr.CreationFlags |= plugin.CreateSuspended
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	kill, release = plugin.Enclose(cmd.Process)
	return kill, release, nil
}

// RunUnattended runs a [Command] as [StartUnattended] does. The end of its context
// ends its children too.
func RunUnattended(cmd *exec.Cmd) error {
	started := make(chan func(), 1)
	cmd.Cancel = func() error {
		(<-started)()
		return nil
	}
	kill, release, err := StartUnattended(cmd)
	if err != nil {
		return err
	}
	defer release()
	started <- kill
	return cmd.Wait()
}
