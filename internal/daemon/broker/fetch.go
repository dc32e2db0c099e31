package broker

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// minStepTimeout lets a fetch finish for later callers, however hurried the first.
const minStepTimeout = 30 * time.Second

// attempt is what a fetch starts from.
type attempt struct {
	// previous is the entry's value, if that is still valid.
	previous *result
	// renewOnly is [sources.LoginRequest.RenewOnly].
	renewOnly bool
}

type fetchFunc func(context.Context, attempt) (cache.Item[result], error)

// request describes a step to the cache. pick finds that step in a plan.
func (b *Broker) request(call Call, pick func(*Plan) stepKey, fetch fetchFunc) cache.Request[result] {
	wanted := pick(call.Plan)
	return cache.Request[result]{
		Key: wanted.key, Inputs: wanted.inputs, About: call.about, Asker: &call, SpendsSecret: wanted.spendsSecret,
		Fetch: func(ctx context.Context, previous *result) (item cache.Item[result], err error) {
			ended := b.observe(ctx, call.Plan, pick(call.Plan), previous != nil)
			item, err = b.fetchAsPlanned(ctx, call, pick, fetch, previous)
			ended(err)
			return item, withVerdict(err, previous)
		},
	}
}

// fetchAsPlanned guards against a step that reads the caller's files some time
// after the key was derived from them. The caller is identified again before
// and after, and a result that may belong to another identity is thrown away.
func (b *Broker) fetchAsPlanned(ctx context.Context, call Call, pick func(*Plan) stepKey, fetch fetchFunc, previous *result) (cache.Item[result], error) {
	// The plan is nil if the files cannot be read.
	identify := func() (*Plan, bool) {
		p, err := b.Plan(call.Caller.Fresh(), call.Target)
		if b.options.Sidecar && sources.IsSpentSecret(err) { // its jobs go on under the plan that it had
			return nil, true
		} else if err != nil {
			return nil, false
		}
		if call.answer != nil && p.Identity.Helper != nil {
			p = p.with(*call.answer)
		}
		return p, len(p.logins) == len(call.logins) && pick(p).key.Name == pick(call.Plan).key.Name
	}
	before, same := identify()
	if before == nil && !same && previous != nil && previous.Login != nil && previous.Login.Unrepeatable {
		return fetch(ctx, attempt{previous: previous, renewOnly: true})
	}
	if !same {
		return cache.Item[result]{}, errChanged
	}
	item, err := fetch(ctx, attempt{previous: previous})
	switch after, same := identify(); {
	case err == nil && item.Unrepeatable && (same || after == nil): // a spent secret's file is often removed at once
		return item, nil
	case !same || err == nil && before != nil && !before.sourceTrace.FilesUntouched():
		return cache.Item[result]{}, errChanged
	}
	return item, err
}

// run runs one step as the caller.
func (b *Broker) run(ctx context.Context, call Call, key stepKey, step worker.Step) (result worker.Result, err error) {
	ctx, cancel := context.WithTimeout(ctx, max(call.Timeout, minStepTimeout))
	defer cancel()
	c := call.caller()
	if key.offline {
		result, err = worker.Here(ctx, c, call.Target.Source, step)
	} else {
		job, server := worker.Job{Spec: call.Target.Spec, Step: step, Sidecar: b.options.Sidecar}, call.Identity.Server
		job.Identity, job.Idempotent = job.Digest(&call.Identity), !key.spendsSecret && !key.makesLease && step.LoginRequest.Renewal == ""
		if job.Env, job.Dir = c.Process(); step.Kind == worker.Test {
			server = step.Endpoint.Server
		}
		result, err = b.workers.Run(ctx, worker.EnvironmentFor(c, &call.Identity), cmp.Or(server, job.Spec.Source), job)
	}
	if errors.Is(err, worker.ErrOtherIdentity) {
		return result, errChanged
	}
	if err != nil {
		return result, call.redacted(err)
	}
	return result, nil
}
