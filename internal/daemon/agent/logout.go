package agent

import (
	"cmp"
	"context"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func (a *Agent) logout(ctx context.Context, x *exchange) (result api.LogoutResult, err error) {
	if a.isJob(x) {
		return result, fault.New(fault.Refused, "a job may not end the sidecar's logins", "`kube-cred forget` drops a credential of yours")
	}
	req, err := payload[api.LogoutRequest](x)
	if err != nil {
		return result, err
	}
	defer a.personal.forget()
	// A login that has been dropped can be revoked only now, so the caller's leaving
	// stops nothing. The caller is to hear of a slow issuer before it gives up.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cmp.Or(x.Timeout, defaultTimeout)*2/3)
	defer cancel()
	defer func() { x.forgotten = result.Dropped }()
	if req.All {
		return a.broker.LogOutAll(ctx, caller.New(x.Env, x.Dir)), nil
	}
	if r, _, err := a.resolve(x); err == nil && fault.Is(r.planErr, fault.LoginRequired) {
		return a.broker.LogOutUnidentified(ctx, r.target), nil
	}
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolvedTarget) (api.LogoutResult, error) {
		return a.broker.LogOut(ctx, call, req.SavedLogin), nil
	})
}
