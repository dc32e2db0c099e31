package agent

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
)

func (a *Agent) readiness(ctx context.Context, x *exchange) (api.Readiness, error) {
	return withCall(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolvedTarget) (api.Readiness, error) {
		return a.broker.Readiness(ctx, call), nil
	})
}
