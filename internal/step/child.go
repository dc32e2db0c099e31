package step

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/self"
	"github.com/kube-cred/kube-cred/internal/target"
)

// ChildArg is the argument that makes kube-credd run [ChildMain].
const ChildArg = "__step"

const (
	// windDown is what a child keeps of its time to say what it waited for.
	windDown  = 500 * time.Millisecond
	maxResult = 16 << 20
)

// order and report cross the child's pipes, never its arguments.
type order struct {
	Spec     target.Spec `json:"spec"`
	Request  Request     `json:"request"`
	Deadline time.Time   `json:"deadline"`
}

type report struct {
	Result Result       `json:"result"`
	Err    *fault.Error `json:"err,omitempty"`
}

// InChild runs the step in a new process with this environment and directory.
// ctx must have a deadline.
func InChild(ctx context.Context, environ []string, dir string, spec target.Spec, req Request) (Result, error) {
	failed := func(err error) (Result, error) {
		return Result{}, fault.Wrap(fault.Other, err, "the process for the "+string(req.Kind)+" step failed", "try again; check this machine's memory and process limits")
	}
	program, err := self.Path()
	if err != nil {
		return failed(err)
	}
	// A refresh can come after the caller's directory has gone, and sudo can
	// leave a caller in one that it may not enter.
	if _, err := os.Stat(dir + "/."); err != nil || dir == "" {
		dir = "/"
	}
	cmd := exec.CommandContext(ctx, program)
	cmd.Args, cmd.Env, cmd.Dir = []string{"kube-credd", ChildArg}, append([]string{}, environ...), dir
	// With no controlling terminal a helper cannot prompt, and one signal ends it too.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return failed(err)
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return failed(err)
	}
	if err := cmd.Start(); err != nil {
		return failed(err)
	}
	deadline, _ := ctx.Deadline()
	// A child that died early shows below, as a missing report.
	_ = json.NewEncoder(stdin).Encode(order{Spec: spec, Request: req, Deadline: deadline.Add(-windDown)})
	var answer report
	unread := json.NewDecoder(io.LimitReader(stdout, maxResult)).Decode(&answer)
	_ = stdout.Close()
	switch exit := cmd.Wait(); {
	case unread == nil && answer.Err != nil:
		return Result{}, answer.Err
	case unread == nil:
		return answer.Result, nil
	case ctx.Err() != nil:
		return Result{}, fault.New(fault.Unavailable, spec.Source+" did not answer in time", "check the network and HTTPS_PROXY, or raise KUBE_CRED_TIMEOUT")
	case exit != nil:
		return failed(exit)
	default:
		return failed(io.ErrUnexpectedEOF)
	}
}

// ChildMain is the other half of [InChild].
func ChildMain(stdin io.Reader, stdout io.Writer) error {
	var o order
	if err := json.NewDecoder(stdin).Decode(&o); err != nil {
		return fault.New(fault.Usage, ChildArg+" is for the daemon's own use", "see `kube-cred help`")
	}
	go func() { // the daemon holds the pipe open for as long as it lives
		_, _ = io.Copy(io.Discard, stdin)
		_ = syscall.Kill(-os.Getpid(), syscall.SIGKILL)
	}()
	ctx, cancel := context.WithDeadline(context.Background(), o.Deadline)
	defer cancel()
	var answer report
	t, err := o.Spec.Build()
	if err == nil {
		c := caller.Self()
		c.Ignore(t.IgnoreEnv)
		answer.Result, err = Here(ctx, c, t.Source, o.Request)
	}
	if err != nil {
		answer = report{Err: fault.From(err)}
	}
	return json.NewEncoder(stdout).Encode(answer)
}
