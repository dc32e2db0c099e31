package plugin

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"
	"unsafe"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

const maxProgramOutput = 1 << 20

// RunProgram carries out an [ipc.Run] in this process's foreground, where the
// program's prompts reach the user. A zero deadline means none.
func RunProgram(order *ipc.Response, deadline time.Time) *ipc.Response {
	if len(order.Program) == 0 {
		return &ipc.Response{Err: fault.New(fault.NoDaemon, "the daemon named no program to run", "install kube-cred and kube-credd from one release")}
	}
	name := order.Program[0]
	var output cappedOutput
	cmd := &exec.Cmd{Path: name, Args: order.Program, Env: order.Env, Stdout: &output, Stderr: os.Stderr}
	cmd.WaitDelay = time.Second // a browser that it opened may keep the pipe
	if order.Attended {
		cmd.Stdin = os.Stdin
	}
	err := cmd.Start()
	if err != nil {
		return &ipc.Response{Err: fault.Wrap(fault.Other, err, "cannot run "+name, "check that it is a program for this system")}
	}
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() { _ = cmd.Process.Kill() }).Stop()
	}
	switch err = cmd.Wait(); {
	case output.overflowed:
		return &ipc.Response{Err: fault.New(fault.Other, name+" printed more than 1 MiB", "it must print one ExecCredential and nothing else")}
	case err == nil || errors.Is(err, exec.ErrWaitDelay):
		return &ipc.Response{Output: output.text.String()}
	case !deadline.IsZero() && time.Now().After(deadline):
		return &ipc.Response{Err: fault.New(fault.Unavailable, name+" did not finish in time", "if it waits for you, run `kube-cred login` with this target in a terminal; otherwise raise KUBE_CRED_TIMEOUT")}
	default:
		return &ipc.Response{Err: fault.Wrap(fault.LoginRequired, err, name+" failed", "run `kube-cred login` with this target in a terminal, to see its messages and answer its prompts")}
	}
}

type cappedOutput struct {
	text       strings.Builder
	overflowed bool
}

func (o *cappedOutput) Write(p []byte) (int, error) {
	if o.text.Len()+len(p) > maxProgramOutput {
		o.overflowed = true
		return 0, syscall.EFBIG
	}
	return o.text.Write(p)
}

// Notify tells a person what the call is waiting for. Logs are spared it.
func Notify(message string) {
	if message != "" && isTerminal(syscall.Stderr) {
		_, _ = os.Stderr.WriteString("kube-cred: " + message + "\n")
	}
}

func isTerminal(fd int) bool {
	var size [4]uint16
	_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(fd), syscall.TIOCGWINSZ, uintptr(unsafe.Pointer(&size)))
	return errno == 0
}
