package broker

import (
	"cmp"
	"context"
	"encoding/json"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Credential returns a valid credential, whose Expires is the time to report.
// rejection says whether the caller may have seen the cached one rejected.
func (b *Broker) Credential(ctx context.Context, call Call, rejection Rejection) (kube.Credential, error) {
	var tested bool
	var name cache.Name
	get := func(call Call) (cache.Item[result], error) {
		req := b.credentialRequest(call)
		name = req.Key.Name
		item, err := b.cache.Get(ctx, req)
		switch {
		case err != nil:
		case tested:
			b.healer.isRepeatRequest(req.Key.Name, item.Fetched, rejection)
		default:
			tested = b.heal(ctx, call, req.Key, item, rejection)
		}
		return item, err
	}
	item, err := withReplan(ctx, b, call, get)
	if err == nil && tested { // a test takes time, in which the credential may expire
		item, err = withReplan(ctx, b, call, get)
	}
	if err != nil {
		return kube.Credential{}, err
	}
	credential := *item.Value.Credential
	credential.Expires = reportedExpiry(item, call.Target.Refresh, time.Now())
	if call.Receipt != nil {
		*call.Receipt = receiptFor(name, item, credential.Expires)
	}
	return credential, nil
}

// RunsInCaller reports whether a fetch runs in the caller's foreground.
func (b *Broker) RunsInCaller(p *Plan) bool {
	_, isPlugin := p.Target.Source.(sources.Plugin)
	return isPlugin && !b.options.Sidecar
}

func (b *Broker) credentialRequest(call Call) cache.Request[result] {
	req := b.request(call, func(p *Plan) stepKey { return p.issue }, func(ctx context.Context, _ attempt) (cache.Item[result], error) {
		return withLogin(ctx, b, call, len(call.logins)-1, func(login sources.Login) (cache.Item[result], error) {
			credential, err := b.issue(ctx, call, login)
			if err != nil {
				return cache.Item[result]{}, err
			}
			b.remember(call, login, credential)
			credential.Subject = cmp.Or(credential.Subject, login.Subject)
			return credentialItem(credential, login, call.Target.Refresh, time.Now())
		})
	})
	if _, req.NeedsCaller = call.Target.Source.(sources.Plugin); req.NeedsCaller && call.Exec.Interactive {
		req.Inputs = derive(req.Inputs, "interactive") // what failed with no terminal may work with one
	}
	if call.Exec.Cluster != nil && b.RunsInCaller(call.Plan) {
		cluster, _ := json.Marshal(call.Exec.Cluster) // it was decoded from JSON
		req.Key.Name = derive(req.Key.Name, string(cluster))
	}
	return req
}

func (b *Broker) issue(ctx context.Context, call Call, login sources.Login) (kube.Credential, error) {
	if !b.RunsInCaller(call.Plan) {
		issued, err := b.run(ctx, call, call.issue, worker.Step{Kind: worker.Issue, Login: login})
		return issued.Credential, err
	}
	return runHelper(ctx, b, call, call.issue, true, func(bool) (kube.Credential, error) {
		c := call.caller()
		program, err := call.Target.Source.(sources.Plugin).Command(c)
		if err != nil {
			return kube.Credential{}, asLoginError(err)
		}
		output, err := call.Foreground(ctx, program, c.ProgramEnv(execcred.Variable+"="+call.Exec.String()))
		if err != nil {
			return kube.Credential{}, err
		}
		return execcred.ParseAnswer(filepath.Base(program[0]), []byte(output))
	})
}
