package worker

import (
	"context"
	"crypto/sha256"
	"errors"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// ErrOtherIdentity says that the worker's view of the caller is not the one that
// the daemon keyed the step on. The step has not run.
var ErrOtherIdentity = errors.New("the worker found another identity")

// Job is a step of a target, for a caller.
type Job struct {
	Spec target.Spec
	Step Step
	Env  []string
	Dir  string
	// Sidecar says that a secret may have been rotated since the daemon read it.
	Sidecar bool
	// Identity is the daemon's [Job.Digest], which the worker must arrive at too.
	Identity [32]byte
	// Idempotent says that the step may run again if its worker is lost.
	Idempotent bool
}

// Digest covers all of an identity that decides the step's result.
func (j *Job) Digest(identity *sources.Identity) [32]byte {
	var chain []*sources.Inputs
	if identity.Helper != nil {
		chain = append(chain, &identity.Helper.Inputs)
	}
	for i := range identity.Logins {
		if j.Step.Kind != Login || i <= j.Step.LoginRequest.Stage {
			chain = append(chain, &identity.Logins[i])
		}
	}
	if j.Step.Kind == Issue {
		chain = append(chain, &identity.Issue)
	} else if j.Step.Kind == Discover && identity.Discover != nil {
		chain = append(chain, identity.Discover)
	}
	var all sources.Inputs
	for _, inputs := range chain {
		if all.Add(string(inputs.Encoded()), inputs.Directory()); j.Sidecar {
			all.Add(inputs.Owners()...)
		} else {
			all.Add(inputs.Secrets()...)
		}
	}
	return sha256.Sum256(all.Encoded())
}

// isFor reports whether the caller is the one that the daemon saw. A step that
// reads nothing of the caller's identity is for anyone.
func (j *Job) isFor(c *caller.Caller, source sources.Source) bool {
	if j.Step.Kind == Test || j.Step.Kind == Revoke || j.Step.LoginRequest.RenewOnly {
		return true
	}
	identity, err := source.Identify(c)
	if err != nil {
		return sources.IsSpentSecret(err)
	}
	return j.Digest(&identity) == j.Identity
}

func (j *Job) run(ctx context.Context) (done report) {
	t, err := j.Spec.Build()
	if err == nil {
		c := caller.New(j.Env, j.Dir)
		if c.Ignore(t.IgnoreEnv); !j.isFor(c.Fresh(), t.Source) {
			return report{OtherIdentity: true}
		}
		done.Result, err = Here(ctx, c, t.Source, j.Step)
	}
	if err != nil {
		return report{Err: fault.From(err)}
	}
	return done
}
