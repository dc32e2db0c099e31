// Package step runs one step of a source, in this process or in a child.
//
// Every SDK reads its identity, proxy and CA from the process's environment, so
// a child with the caller's environment is the one way to honour the caller's.
package step

import (
	"context"
	"fmt"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/cluster"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Kind names a step.
type Kind string

// The steps. Test is not a source's: it tries a credential at its cluster.
const (
	Login    Kind = "login"
	Issue    Kind = "issue"
	Discover Kind = "discover"
	Revoke   Kind = "revoke"
	Test     Kind = "test"
)

// Request holds the arguments of one step. Each kind reads its own.
type Request struct {
	Kind         Kind                 `json:"kind"`
	LoginRequest sources.LoginRequest `json:"loginRequest,omitzero"`
	Login        sources.Login        `json:"login,omitzero"`
	Leases       []string             `json:"leases,omitempty"`
	Credential   kube.Credential      `json:"credential,omitzero"`
	Endpoint     kube.Endpoint        `json:"endpoint,omitzero"`
}

// Result holds what the step's kind gives.
type Result struct {
	Login      sources.Login   `json:"login,omitzero"`
	Credential kube.Credential `json:"credential,omitzero"`
	Endpoint   kube.Endpoint   `json:"endpoint,omitzero"`
	Rejected   bool            `json:"rejected,omitempty"`
}

// Here runs the step in this process.
func Here(ctx context.Context, c *caller.Caller, source sources.Source, req Request) (result Result, err error) {
	defer func() {
		if cause := recover(); cause != nil { // its text may quote a secret
			err = fault.New(fault.Other, fmt.Sprintf("the %s step crashed with a %T", req.Kind, cause), "this is a bug in kube-cred: please report it")
		}
	}()
	switch req.Kind {
	case Login:
		result.Login, err = source.(sources.Authenticator).Login(ctx, c, req.LoginRequest)
	case Issue:
		result.Credential, err = source.Issue(ctx, c, req.Login)
	case Discover:
		result.Endpoint, err = source.(sources.Discoverer).Discover(ctx, c, req.Login)
	case Revoke:
		err = source.(sources.Revoker).Revoke(ctx, c, req.Login, req.Leases)
	case Test:
		result.Rejected, err = cluster.Rejects(ctx, req.Endpoint, req.Credential)
	default:
		err = fmt.Errorf("unknown step %q", req.Kind)
	}
	return result, err
}
