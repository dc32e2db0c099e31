package agent

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
)

func (a *Agent) readiness(ctx context.Context, x *exchange) (api.Readiness, error) {
	return calling(ctx, a, x, func(ctx context.Context, call broker.Call, _ *resolved) (api.Readiness, error) {
		return a.broker.Readiness(ctx, call), nil
	})
}
