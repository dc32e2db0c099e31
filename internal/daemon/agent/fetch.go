package agent

import (
	"context"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
)

func (a *Agent) get(ctx context.Context, x *exchange) (string, error) {
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, r *resolvedTarget) (string, error) {
		var rejection broker.Rejection
		if call.Exec.FromClient {
			rejection.ClientProcess = broker.ClientProcess{UID: x.peer.UID, PID: x.Parent}
		}
		credential, err := a.broker.Credential(ctx, call, rejection)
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

func (a *Agent) endpoint(ctx context.Context, x *exchange) (kube.Endpoint, error) {
	// Settings alone need no login, so a kubeconfig can be written before one.
	if r, c, err := a.resolve(x); err == nil && r.planErr != nil && r.target.EndpointIsSettled() {
		return r.target.Endpoint.Over(c.Fresh(), kube.Endpoint{})
	}
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, r *resolvedTarget) (kube.Endpoint, error) {
		return a.broker.Endpoint(ctx, call, a.lookupFor(x, r, api.FreshAccess))
	})
}

// continuedAge is how long the requests of one gateway count as one call.
const continuedAge = time.Second

// lookupFor gives a job that asks too often a lookup that all callers share.
func (a *Agent) lookupFor(x *exchange, r *resolvedTarget, req api.AccessRequest) broker.Lookup {
	switch {
	case req.Fresh && (!a.isJob(x) || a.sidecar.rateLimits.mayLookUp(x.peer.UID, r.target)):
		return broker.Fresh
	case req.Fresh || req.Rediscover:
		return broker.Recent
	}
	return broker.Cached
}

func (a *Agent) access(ctx context.Context, x *exchange) (api.Access, error) {
	req, err := payload[api.AccessRequest](x)
	if err != nil {
		return api.Access{}, err
	}
	if req.Endpoint {
		x.wants |= wantsEndpoint
	}
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, r *resolvedTarget) (api.Access, error) {
		access, err := a.fetchAccess(ctx, call, req, a.lookupFor(x, r, req))
		if access.Key, access.From = a.broker.AccessKey(call.Plan), api.Personal; a.sidecar != nil {
			access.From = api.Sidecar
		}
		// A helper that is asked on every call, and has not answered, may know of a switch.
		unasked := ctx.Err() != nil && call.Identity.Helper != nil && call.Identity.Helper.EveryCall
		// What the caller holds may be what was dropped. Anything fetched since then is in the cache.
		if fault.IsOutage(err) && req.Holds != "" && req.Holds == access.Key && !unasked && !a.hasDropped.Load() && a.isCurrent(x, call.Plan) {
			x.wants = 0 // it resolves nothing
			return api.Access{KeepHeld: true}, nil
		}
		return access, err
	})
}

func (a *Agent) key(ctx context.Context, x *exchange) (string, error) {
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolvedTarget) (string, error) {
		return a.broker.PresentKey(ctx, call)
	})
}

// isCurrent reports whether the caller still has the identity that a call began with.
func (a *Agent) isCurrent(x *exchange, began *broker.Plan) bool {
	now, _, err := a.resolve(x)
	return err == nil && now.plan != nil && a.broker.AccessKey(now.plan) == a.broker.AccessKey(began)
}

func (a *Agent) fetchAccess(ctx context.Context, call broker.Call, req api.AccessRequest, lookup broker.Lookup) (access api.Access, err error) {
	if req.Continued {
		call.Began = call.Began.Add(-continuedAge)
	}
	if req.Endpoint || a.broker.RunsInCaller(call.Plan) && call.FindsEndpoint() {
		if access.Endpoint, err = a.broker.Endpoint(ctx, call, lookup); err != nil {
			return access, err
		}
		// A plugin is keyed on the cluster, so ask as kubectl will.
		call.Exec = execcred.For(access.Endpoint, call.Exec.Interactive)
	}
	credential, err := a.broker.Credential(ctx, call, broker.Rejection{Rejected: req.Rejected})
	access.Credential = kube.Credential{Token: credential.Token, Certificate: credential.Certificate, Key: credential.Key, Expires: credential.Expires, Subject: credential.Subject}
	if err == nil && req.Endpoint && call.Identity.IssueFindsEndpoint && credential.Endpoint.Server != "" {
		// If the secret changed between the two reads, this is the credential's own cluster.
		access.Endpoint, err = call.Target.Endpoint.Over(call.Caller.Fresh(), credential.Endpoint)
	}
	return access, err
}

func (a *Agent) login(ctx context.Context, x *exchange) (api.LoginResult, error) {
	req, err := payload[api.LoginRequest](x)
	if err != nil {
		return api.LoginResult{}, err
	}
	if req.Login != nil && a.sidecar != nil {
		return api.LoginResult{}, fault.New(fault.Refused, "a sidecar takes no login from its callers", "give the sidecar an identity that needs no person")
	}
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolvedTarget) (api.LoginResult, error) {
		var unsaved string
		if req.Login != nil {
			if unsaved, err = a.broker.AcceptLogin(call, *req.Login, req.Answer); err != nil {
				return api.LoginResult{}, err
			}
		}
		subject, err := a.broker.Login(ctx, call)
		result := api.LoginResult{FindsEndpoint: call.FindsEndpoint(), Unsaved: unsaved}
		if !a.isJob(x) { // a job learns nothing of the sidecar's login
			result.Subject, result.Origin = subject, call.Identity.Origin
		}
		return result, err
	})
}

func (a *Agent) describe(x *exchange) (api.Description, error) {
	r, _, err := a.resolve(x)
	if err != nil {
		return api.Description{}, err
	}
	t := r.target
	description := api.Description{Name: t.Name, Label: r.label, Source: t.Spec.Source, ExecArgs: t.ExecArgs(false), AbsoluteArgs: t.ExecArgs(true), Gateway: t.Gateway, Namespace: t.Endpoint.Namespace}
	if x.asked != "" { // what is written from this must work for a job that another target answers
		description.Name, description.Label, description.ExecArgs = r.ref.Name, r.ref.Name, []string{"get", r.ref.Name}
		if r.inline != nil {
			description.Label, description.ExecArgs = r.inline.Label(), append([]string{r.ref.Source}, r.ref.Settings...)
		}
		description.AbsoluteArgs = description.ExecArgs
	}
	if r.plan != nil && !a.isJob(x) {
		description.Warnings = r.plan.Identity.Warnings
	}
	return description, nil
}
