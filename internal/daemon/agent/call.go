package agent

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

const (
	defaultTimeout = 30 * time.Second
	// maxJobTimeout keeps a sidecar's job from holding a fetch open.
	maxJobTimeout = 2 * time.Minute
	// noticeAfter is when a caller is told what it is waiting for.
	noticeAfter = time.Second
)

// resolvedTarget is a request's target with the identity that it is served under.
type resolvedTarget struct {
	ref    target.Ref
	target *target.Target
	// plan is nil if the caller could not be identified, and planErr says why.
	plan    *broker.Plan
	planErr error
	label   string
	codec   *codec
	// inline is the target that a sidecar was asked for, and serves this one in place of.
	inline *target.Target
}

// resolve finds the target, and the caller in whose name it is fetched.
func (a *Agent) resolve(x *exchange) (r *resolvedTarget, c *caller.Caller, err error) {
	if a.sidecar != nil {
		c = a.sidecar.self
		r, err = a.sidecar.resolve(x)
	} else {
		c = caller.New(x.Env, x.Dir)
		r, err = a.personal.resolve(c.Fresh(), x.Args)
	}
	if err != nil {
		x.label = labelOf(x.Args)
		return nil, nil, err
	}
	if x.label, x.target = r.label, r; r.ref.GatewayPath { // a gateway that passes the flag on would pass the path on too
		return nil, nil, fault.New(fault.Usage, "--gateway-path is for a gateway, and none that knows it has answered",
			"give --gateway-port too; if it is there, end the earlier release's gateway with `kube-cred gateway stop`")
	}
	return r, c, nil
}

// withCall runs work on the request's target, within the caller's time.
func withCall[T any](ctx context.Context, a *Agent, x *exchange, work func(context.Context, broker.Call, *resolvedTarget) (T, error)) (value T, err error) {
	r, c, err := a.resolve(x)
	if err != nil {
		return value, err
	}
	call := broker.Call{Plan: r.plan, Caller: c, Timeout: x.Timeout, Began: time.Now()}
	if a.audit != nil || a.observer != nil {
		x.began, call.Receipt = call.Began, &x.receipt
	}
	if call.Exec, err = r.codec.request(x.ExecInfo, x.Terminal); err != nil {
		return value, err
	}
	if own := r.target.Endpoint.Server; own != "" && call.Exec.Cluster != nil && !kube.SameServer(own, call.Exec.Cluster.Server) {
		return value, fault.New(fault.Refused, fmt.Sprintf("%s is for %s, and the kubeconfig's cluster is another server", r.label, own), "use the target that belongs to that cluster, or write the kubeconfig again with `kube-cred kubeconfig`")
	}
	if r.planErr != nil {
		return value, a.withLoginHint(r.planErr, r, c)
	}
	if call.Timeout == 0 {
		call.Timeout = defaultTimeout
	} else if a.sidecar != nil {
		call.Timeout = min(call.Timeout, maxJobTimeout)
	}
	// A plugin always runs in the caller's process, and another helper when it may prompt there.
	inForeground := a.broker.RunsInCaller(r.plan) || r.plan.Identity.Helper != nil && a.sidecar == nil && call.Exec.Interactive && (x.MayPrompt || x.Op == api.OpLogin)
	interactive := call.Exec.Interactive && inForeground
	var running atomic.Bool
	requester, label := x.requester, r.label
	if inForeground {
		call.Foreground = func(ctx context.Context, program, environ []string) (string, error) {
			running.Store(true)
			outcome, err := requester.Run(ctx, &ipc.Response{Kind: ipc.Run, Program: program, Env: environ, Interactive: interactive})
			if err != nil {
				return "", cache.ErrAbandoned
			} else if outcome.Err != nil {
				return "", outcome.Err
			}
			return outcome.Output, nil
		}
	}
	notice := time.AfterFunc(noticeAfter, func() {
		if !running.Load() {
			requester.Tell(&ipc.Response{Kind: ipc.Waiting, Output: "waiting for " + sourceLabel(r.target, label), Interactive: interactive})
		}
	})
	defer notice.Stop()
	if !interactive { // a person's time does not count
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, call.Timeout)
		defer cancel()
	}
	if value, err = work(ctx, call, r); err != nil {
		err = a.explained(err, r, c)
	}
	return value, err
}

func sourceLabel(t *target.Target, label string) string {
	if t.Name != "" {
		return t.Spec.Source + " (target " + label + ")"
	}
	return label
}

// explained adds what only the agent knows to a fetch's error.
func (a *Agent) explained(err error, r *resolvedTarget, c *caller.Caller) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded) && r.plan.Identity.Helper != nil && r.plan.Identity.Helper.Prompts && a.sidecar == nil:
		err = fault.New(fault.Unavailable, sourceLabel(r.target, r.label)+" did not answer in time", "if its program waits for you, "+fault.LoginHint+"; otherwise check the network, or raise KUBE_CRED_TIMEOUT")
	case errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.Unavailable, sourceLabel(r.target, r.label)+" did not answer in time", "check the source and the network, or raise KUBE_CRED_TIMEOUT")
	case errors.Is(err, context.Canceled):
		return fault.New(fault.NoDaemon, "the daemon is stopping", "try again")
	}
	return a.withLoginHint(err, r, c)
}
