package broker

import (
	"context"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/step"
)

// minRediscovery spaces out the lookups of callers who cannot reach a cluster.
const minRediscovery = 2 * time.Second

// Endpoint returns the target's own endpoint settings over what its source
// discovers. again asks the source anew, for a cluster that may have moved.
func (b *Broker) Endpoint(ctx context.Context, call Call, again bool) (kube.Endpoint, error) {
	return replanning(b, call, func(call Call) (kube.Endpoint, error) {
		settings := &call.Target.Endpoint
		var discovered kube.Endpoint
		if !settings.Complete() {
			var err error
			if discovered, err = b.discover(ctx, call, again); err != nil {
				return discovered, err
			}
		}
		endpoint, err := settings.Over(call.Caller.Fresh(), discovered)
		if err == nil && endpoint.Server == "" {
			err = noEndpoint(call.Plan)
		}
		return endpoint, err
	})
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

func (b *Broker) discover(ctx context.Context, call Call, again bool) (kube.Endpoint, error) {
	var req cache.Request[result]
	switch {
	case call.Identity.IssueFindsEndpoint:
		req = b.credentialRequest(call)
	case call.Identity.Discover != nil:
		req = b.discoveryRequest(call)
	default:
		return kube.Endpoint{}, nil
	}
	if again {
		b.cache.Outdate(req.Key.Name, minRediscovery)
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
	return b.request(call, func(p *Plan) keyed { return p.discover }, func(ctx context.Context, _ *result) (cache.Item[result], error) {
		found, err := withLogin(ctx, b, call, len(call.logins)-1, func(login sources.Login) (step.Result, error) {
			return b.run(ctx, call, call.discover, step.Request{Kind: step.Discover, Login: login})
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
