package broker

import (
	"context"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Lookup says how recent an endpoint must be. Each falls back on the cached one
// in an outage.
type Lookup int

const (
	// Cached takes any that has not expired.
	Cached Lookup = iota
	// Recent is for callers who cannot reach the cluster, and ask again and again.
	Recent
	// Fresh is for a command that writes or checks the endpoint.
	Fresh
)

// recentAge is both how old a [Recent] endpoint may be, and how long to wait for a new one.
const recentAge = 2 * time.Second

// Endpoint returns the target's own endpoint settings over what its source discovers.
func (b *Broker) Endpoint(ctx context.Context, call Call, lookup Lookup) (endpoint kube.Endpoint, err error) {
	settings := &call.Target.Endpoint
	if !settings.Complete() && (call.Identity.IssueFindsEndpoint || call.Identity.Discover != nil) {
		endpoint, err = withReplan(ctx, b, call, func(call Call) (kube.Endpoint, error) { return b.discover(ctx, call, lookup) })
		if err != nil {
			return endpoint, err
		}
	}
	if endpoint, err = settings.Over(call.Caller.Fresh(), endpoint); err == nil && endpoint.Server == "" {
		err = noEndpoint(call.Plan)
	}
	return endpoint, err
}

// FindsEndpoint reports whether [Broker.Endpoint] has anything to go on.
func (p *Plan) FindsEndpoint() bool {
	return p.Target.Endpoint.Server != "" || p.Identity.IssueFindsEndpoint || p.Identity.Discover != nil
}

func noEndpoint(p *Plan) error {
	hint := "set --server, and --certificate-authority unless a public CA signed its certificate"
	if _, discovers := p.Target.Source.(sources.Discoverer); discovers {
		hint = "name the cluster (see `kube-cred help " + p.Target.Spec.Source + "`), or " + hint
	}
	return fault.New(fault.Usage, p.Target.Label()+" does not say where its cluster is", hint)
}

func (b *Broker) discover(ctx context.Context, call Call, lookup Lookup) (kube.Endpoint, error) {
	var req cache.Request[result]
	switch {
	case call.Identity.IssueFindsEndpoint:
		req = b.credentialRequest(call)
	case call.Identity.Discover != nil:
		req = b.discoveryRequest(call)
	default:
		return kube.Endpoint{}, nil
	}
	switch lookup {
	case Recent:
		req.Since, req.FallBackAfter = call.Began.Add(-recentAge), recentAge
	case Fresh:
		req.Since, req.FallBackAfter = call.Began, call.Timeout/3
	}
	item, err := b.cache.Get(ctx, req)
	if err != nil {
		return kube.Endpoint{}, err
	}
	if item.Value.Endpoint != nil {
		return *item.Value.Endpoint, nil
	}
	read, settings := item.Value.Credential, &call.Target.Endpoint
	suppliedInstead := read.Endpoint.Server == "" && settings.Server != "" || read.Endpoint.Server != "" && settings.HasCA()
	if read.EndpointProblem != nil && !suppliedInstead {
		return kube.Endpoint{}, read.EndpointProblem
	}
	return read.Endpoint, nil
}

func (b *Broker) discoveryRequest(call Call) cache.Request[result] {
	return b.request(call, func(p *Plan) stepKey { return p.discover }, func(ctx context.Context, _ attempt) (cache.Item[result], error) {
		found, err := withLogin(ctx, b, call, len(call.logins)-1, func(login sources.Login) (worker.Result, error) {
			return b.run(ctx, call, call.discover, worker.Step{Kind: worker.Discover, Login: login})
		})
		return endpointItem(found.Endpoint, call.Target.Refresh, time.Now()), err
	})
}

// knownEndpoint returns where a credential may be tested, without a fetch. A
// sidecar takes no caller's word for that.
func (b *Broker) knownEndpoint(call Call, credential *kube.Credential) (kube.Endpoint, bool) {
	if claimed := call.Exec.Endpoint(); claimed.Server != "" && !b.options.Sidecar {
		return claimed, true
	}
	discovered := credential.Endpoint
	if item, ok := b.cache.Peek(call.discover.key.Name); ok {
		discovered = *item.Value.Endpoint
	}
	endpoint, err := call.Target.Endpoint.Over(call.Caller.Fresh(), discovered)
	return endpoint, err == nil && endpoint.Server != ""
}
