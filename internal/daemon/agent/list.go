package agent

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

func (a *Agent) list(ctx context.Context, x *exchange) (sources.Listing, error) {
	if a.sidecar != nil {
		return sources.Listing{}, fault.New(fault.Refused, "a sidecar serves only its own targets, and lists no clusters", "unset KUBE_CRED_SOCKET to look under your own identity")
	}
	query, err := payload[sources.Query](x)
	if err != nil {
		return sources.Listing{}, err
	}
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolvedTarget) (sources.Listing, error) {
		return a.broker.List(ctx, call, query)
	})
}
