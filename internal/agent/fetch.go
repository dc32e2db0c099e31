package agent

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/broker"
	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/execcred"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/shell"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

const (
	defaultTimeout = 30 * time.Second
	// maxJobTimeout keeps a sidecar's job from holding a fetch open.
	maxJobTimeout = 2 * time.Minute
)

// resolved is a request's target with the identity that it is served under.
type resolved struct {
	ref    target.Ref
	target *target.Target
	// plan is nil if the caller could not be identified, and planErr says why.
	plan    *broker.Plan
	planErr error
	label   string
	codec   *codec
}

// resolve finds the target, and the caller in whose name it is fetched.
func (a *Agent) resolve(x *exchange) (r *resolved, c *caller.Caller, err error) {
	if a.sidecar != nil {
		c = a.sidecar.self
		r, err = a.sidecar.resolve(x.peer, x.Args)
	} else {
		c = caller.New(x.Env, x.Dir)
		r, err = a.personal.resolve(c.Fresh(), x.Args)
	}
	if err != nil {
		x.label = labelOf(x.Args)
		return nil, nil, err
	}
	x.label = r.label
	return r, c, nil
}

// calling runs work on the request's target, within the caller's time.
func calling[T any](ctx context.Context, a *Agent, x *exchange, work func(context.Context, broker.Call, *resolved) (T, error)) (value T, err error) {
	r, c, err := a.resolve(x)
	if err != nil {
		return value, err
	}
	call := broker.Call{Plan: r.plan, Caller: c, Timeout: x.Timeout}
	if call.Exec, err = r.codec.request(x.ExecInfo, x.Terminal); err != nil {
		return value, err
	}
	if own := r.target.Endpoint.Server; own != "" && call.Exec.Cluster != nil && !target.SameServer(own, call.Exec.Cluster.Server) {
		return value, fault.New(fault.Refused, fmt.Sprintf("%s is for %s, and the kubeconfig's cluster is another server", r.label, own), "use the target that belongs to that cluster, or write the kubeconfig again with `kube-cred kubeconfig`")
	}
	if r.planErr != nil {
		return value, r.planErr
	}
	if call.Timeout == 0 {
		call.Timeout = defaultTimeout
	} else if a.sidecar != nil {
		call.Timeout = min(call.Timeout, maxJobTimeout)
	}
	attended := call.Exec.Interactive && a.broker.Attended(r.plan)
	var running atomic.Bool
	client, label := x.client, r.label
	if a.broker.Attended(r.plan) {
		call.Foreground = func(ctx context.Context, program, environ []string) (string, error) {
			running.Store(true)
			outcome, err := client.Run(ctx, &ipc.Response{Kind: ipc.Run, Program: program, Env: environ, Attended: attended})
			if err != nil {
				return "", cache.ErrAbandoned
			} else if outcome.Err != nil {
				return "", outcome.Err
			}
			return outcome.Output, nil
		}
	}
	waiting := &waitContext{Context: ctx, notice: func() {
		if !running.Load() {
			client.Tell(&ipc.Response{Kind: ipc.Waiting, Output: "waiting for " + awaited(r.target, label), Attended: attended})
		}
	}}
	if !attended {
		waiting.timeout = call.Timeout
	}
	defer waiting.release()

	if value, err = work(waiting, call, r); err != nil {
		err = a.explained(err, r)
	}
	return value, err
}

func awaited(t *target.Target, label string) string {
	if t.Name != "" {
		return t.Spec.Source + " (target " + label + ")"
	}
	return label
}

// explained adds what only the agent knows to a fetch's error.
func (a *Agent) explained(err error, r *resolved) error {
	switch {
	case errors.Is(err, context.DeadlineExceeded):
		return fault.New(fault.Unavailable, awaited(r.target, r.label)+" did not answer in time", "check the source and the network, or raise KUBE_CRED_TIMEOUT")
	case errors.Is(err, context.Canceled):
		return fault.New(fault.NoDaemon, "the daemon is stopping", "try again")
	case fault.Is(err, fault.LoginRequired) && r.plan.Identity.NeedsPerson && a.sidecar == nil:
		words := r.target.ExecArgs(false)
		if r.ref.Name != "" {
			words = words[1:]
		}
		if r.ref.Config != "" {
			words = append(words, "--config", r.ref.Config)
		}
		withCommand := fault.From(err)
		withCommand.Hint = "run `" + shell.Join(slices.Concat([]string{"kube-cred", "login"}, words)...) + "` in a terminal"
		return withCommand
	}
	return err
}

func (a *Agent) get(ctx context.Context, x *exchange) (string, error) {
	return calling(ctx, a, x, func(ctx context.Context, call broker.Call, r *resolved) (string, error) {
		var doubt broker.Doubt
		if call.Exec.FromClient {
			doubt.Asker = broker.Asker{UID: x.peer.UID, PID: x.Parent}
		}
		credential, err := a.broker.Credential(ctx, call, doubt)
		switch {
		case err != nil:
			return "", err
		case r.ref.TokenOnly && credential.Token == "":
			return "", fault.New(fault.Usage, x.label+" gives a client certificate, not a token", "leave out --token-only")
		case r.ref.TokenOnly:
			return credential.Token + "\n", nil
		}
		return r.codec.answer(call.Target.Source, call.Exec.APIVersion, credential)
	})
}

func (a *Agent) endpoint(ctx context.Context, x *exchange) (sources.Endpoint, error) {
	// Settings alone need no login, so a kubeconfig can be written before one.
	if r, c, err := a.resolve(x); err == nil && r.planErr != nil && r.target.EndpointIsSettled() {
		return r.target.Endpoint.Over(c.Fresh(), sources.Endpoint{})
	}
	return calling(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolved) (sources.Endpoint, error) {
		return a.broker.Endpoint(ctx, call, false)
	})
}

func (a *Agent) access(ctx context.Context, x *exchange) (Access, error) {
	req, err := payload[AccessRequest](x)
	if err != nil {
		return Access{}, err
	}
	return calling(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolved) (access Access, err error) {
		if req.Endpoint || a.broker.Attended(call.Plan) && call.FindsEndpoint() {
			if access.Endpoint, err = a.broker.Endpoint(ctx, call, req.Rediscover); err != nil {
				return access, err
			}
			// A plugin is keyed on the cluster, so ask as kubectl will.
			call.Exec = execcred.For(access.Endpoint, call.Exec.Interactive)
		}
		credential, err := a.broker.Credential(ctx, call, broker.Doubt{Rejected: req.Rejected})
		access.Credential = sources.Credential{Token: credential.Token, Certificate: credential.Certificate, Key: credential.Key, Expires: credential.Expires, Subject: credential.Subject}
		if err == nil && req.Endpoint && call.Identity.IssueFindsEndpoint && credential.Endpoint.Server != "" {
			// If the secret changed between the two reads, this is the credential's own cluster.
			access.Endpoint, err = call.Target.Endpoint.Over(call.Caller.Fresh(), credential.Endpoint)
		}
		return access, err
	})
}

func (a *Agent) login(ctx context.Context, x *exchange) (LoginResult, error) {
	req, err := payload[LoginRequest](x)
	if err != nil {
		return LoginResult{}, err
	}
	if req.Login != nil && a.sidecar != nil {
		return LoginResult{}, fault.New(fault.Refused, "a sidecar takes no login from its callers", "give the sidecar an identity that needs no person")
	}
	return calling(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolved) (LoginResult, error) {
		if req.Login != nil {
			if err := a.broker.AcceptLogin(call, *req.Login); err != nil {
				return LoginResult{}, err
			}
		}
		subject, err := a.broker.Login(ctx, call)
		result := LoginResult{FindsEndpoint: call.FindsEndpoint()}
		if !a.isJob(x) { // a job learns nothing of the sidecar's login
			result.Subject, result.Origin = subject, call.Identity.Origin
		}
		return result, err
	})
}

func (a *Agent) describe(x *exchange) (Description, error) {
	r, _, err := a.resolve(x)
	if err != nil {
		return Description{}, err
	}
	t := r.target
	description := Description{Name: t.Name, Label: r.label, Source: t.Spec.Source, ExecArgs: t.ExecArgs(false), AbsoluteArgs: t.ExecArgs(true), Gateway: t.Gateway}
	if r.plan != nil && !a.isJob(x) {
		description.Warnings = r.plan.Identity.Warnings
	}
	return description, nil
}
