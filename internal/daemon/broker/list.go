package broker

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// List looks into one scope of a search. Only the login is cached.
func (b *Broker) List(ctx context.Context, call Call, query sources.Query) (sources.Listing, error) {
	if _, lists := call.Target.Source.(sources.Lister); !lists {
		return sources.Listing{}, fault.New(fault.Usage, call.Target.Spec.Source+" cannot list clusters", "see `kube-cred help clusters`")
	}
	return withReplan(ctx, b, call, func(call Call) (sources.Listing, error) {
		stage := len(call.logins) - 1
		if query.SavedLoginOnly {
			stage = -1
		}
		return withLogin(ctx, b, call, stage, func(login sources.Login) (sources.Listing, error) {
			found, err := b.run(ctx, call, stepKey{}, worker.Step{Kind: worker.List, Login: login, Query: query})
			return found.Listing, err
		})
	})
}
