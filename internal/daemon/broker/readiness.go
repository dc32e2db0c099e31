package broker

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Readiness looks at the identity and at the cache, and fetches nothing.
func (b *Broker) Readiness(ctx context.Context, call Call) api.Readiness {
	call.Plan = cmp.Or(b.helpers.lastPlan(call.Plan), call.Plan)
	readiness := b.state(ctx, call)
	readiness.Credential = idOf(b.credentialRequest(call).Key.Name)
	return readiness
}

func (b *Broker) state(ctx context.Context, call Call) api.Readiness {
	isHeld := func(step stepKey) bool {
		_, held := b.cache.Peek(step.key.Name)
		return held
	}
	_, isPlugin := call.Target.Source.(sources.Plugin)
	identity := &call.Identity
	ended := !identity.LoginEnds.IsZero() && time.Now().After(identity.LoginEnds)
	switch {
	case b.cache.LoadIfValid(b.credentialRequest(call)) || slices.ContainsFunc(call.logins, isHeld):
	case identity.InteractiveLogin:
		return b.interactiveReadiness(call)
	case ended && !identity.LoginMayRenew:
		return api.Readiness{State: api.NeedsLogin}
	case ended || identity.Presumed || isPlugin || identity.Helper != nil:
		return api.Readiness{State: api.Unknown}
	case len(call.logins) == 0 && call.issue.offline:
		if _, err := call.Target.Source.Issue(ctx, call.caller(), sources.Login{}); err != nil {
			return api.ReadinessAfter(call.redacted(err))
		}
	}
	return api.Readiness{State: api.Ready}
}
