// Package worker runs the steps of sources, in this process or in another.
//
// Libraries read their proxy, CA and settings from their process, so the daemon
// keeps one worker process for each distinct set of those. A worker serves any
// number of steps at once, and gives its memory back by ending soon after.
package worker

import (
	"context"
	"errors"
	"fmt"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Kind names a step.
type Kind string

// The steps. Test is not a source's: it tries a credential at its cluster.
const (
	Login    Kind = "login"
	Issue    Kind = "issue"
	Discover Kind = "discover"
	List     Kind = "list"
	Revoke   Kind = "revoke"
	Test     Kind = "test"
)

// Step is one with its arguments. Each kind reads its own.
type Step struct {
	Kind         Kind
	LoginRequest sources.LoginRequest
	Login        sources.Login
	Query        sources.Query
	Leases       []string
	Credential   kube.Credential
	Endpoint     kube.Endpoint
}

// Result holds what the step's kind gives.
type Result struct {
	Login       sources.Login
	Credential  kube.Credential
	Endpoint    kube.Endpoint
	Listing     sources.Listing
	Rejected    bool
	Irrevocable bool
}

// Here runs the step in this process.
func Here(ctx context.Context, c *caller.Caller, source sources.Source, step Step) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil { // its text may quote a secret
			err = fault.New(fault.Other, fmt.Sprintf("the %s step crashed with a %T", step.Kind, cause), "this is a bug in kube-cred: please report it")
		}
	}()
	switch step.Kind {
	case Login:
		result.Login, err = source.(sources.Authenticator).Login(ctx, c, step.LoginRequest)
	case Issue:
		result.Credential, err = source.Issue(ctx, c, step.Login)
	case Discover:
		result.Endpoint, err = source.(sources.Discoverer).Discover(ctx, c, step.Login)
	case List:
		result.Listing, err = source.(sources.Lister).List(ctx, c, step.Login, step.Query)
	case Revoke:
		if err = source.(sources.Revoker).Revoke(ctx, c, step.Login, step.Leases); errors.Is(err, sources.ErrIrrevocable) {
			result.Irrevocable, err = true, nil
		}
	case Test:
		result.Rejected, err = cluster.Rejects(ctx, step.Endpoint, step.Credential)
	default:
		err = fmt.Errorf("unknown step %q", step.Kind)
	}
	return result, err
}
