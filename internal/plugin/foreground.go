package plugin

import (
	"io"
	"os"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

const maxProgramOutput = 1 << 20

// RunProgram carries out an [ipc.Run] in this process's foreground, where the
// program's prompts reach the user. A zero deadline means none.
func RunProgram(order *ipc.Response, dir string, deadline time.Time) *ipc.Response {
	if len(order.Program) == 0 {
		return &ipc.Response{Err: fault.New(fault.NoDaemon, "the daemon named no program to run", "install kube-cred and kube-credd from one release")}
	}
	name := order.Program[0]
	output, state, err := capture(order, dir, deadline)
	switch {
	case fault.Is(err, fault.Usage): // it was not started
		return &ipc.Response{Err: fault.From(err)}
	case err != nil:
		return &ipc.Response{Err: fault.Wrap(fault.Other, err, "cannot run "+name, "check that it is a program for this system")}
	case len(output) > maxProgramOutput:
		return &ipc.Response{Err: fault.New(fault.Other, name+" printed more than 1 MiB", "it must print one ExecCredential and nothing else")}
	case state.Success():
		return &ipc.Response{Output: string(output)}
	case !deadline.IsZero() && time.Now().After(deadline):
		return &ipc.Response{Err: fault.New(fault.Unavailable, name+" did not finish in time", "if it waits for you, "+fault.LoginHint+"; otherwise raise KUBE_CRED_TIMEOUT")}
	}
	return &ipc.Response{Err: fault.New(fault.LoginRequired, name+" failed: "+state.String(), fault.LoginHint+", to see its messages and answer its prompts")}
}

// capture does without os/exec, whose imports would slow every call.
func capture(order *ipc.Response, dir string, deadline time.Time) ([]byte, *os.ProcessState, error) {
	stdin := os.Stdin
	if !order.Interactive {
		null, err := os.Open(os.DevNull)
		if err != nil {
			return nil, nil, err
		}
		defer null.Close()
		stdin = null
	}
	if _, err := os.Stat(dir + "/."); err != nil { // one that is closed to us can only be inherited
		dir = ""
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	printed := make(chan []byte, 1)
	go func() {
		defer reader.Close()
		output, _ := io.ReadAll(io.LimitReader(reader, maxProgramOutput+1))
		printed <- output
	}()
	process, kill, release, err := startProgram(order.Program, &os.ProcAttr{Dir: dir, Env: order.Env, Files: []*os.File{stdin, writer, os.Stderr}})
	if _ = writer.Close(); err != nil {
		return nil, nil, err
	}
	defer release()
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), kill).Stop()
	}
	state, err := process.Wait()
	defer time.AfterFunc(time.Second, func() { _ = reader.Close() }).Stop() // a browser that it opened may keep the pipe
	return <-printed, state, err
}
