package api

import (
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// OpReadiness gives a [Readiness], with no fetch.
const OpReadiness ipc.Op = "readiness"

// State is whether a target would give a credential without a person, as far as
// can be told without the network or a helper program.
type State string

// The values are printed by `targets --json`.
const (
	Ready      State = "ready"
	NeedsLogin State = "needs-login"
	// Unknown is for a target of which only a helper program or a server can tell.
	Unknown State = "unknown"
	Broken  State = "broken"
)

// Readiness is a target's state, with the reason if there is one to give.
type Readiness struct {
	State   State        `json:"state"`
	Problem *fault.Error `json:"problem,omitempty"`
	// Credential is the [Held.ID] that its credential has, or will have.
	Credential string `json:"credential,omitempty"`
}

// ReadinessAfter returns the state of a target that fails with err.
func ReadinessAfter(err error) Readiness {
	switch problem := fault.From(err); problem.Code {
	case fault.LoginRequired:
		return Readiness{State: NeedsLogin, Problem: problem}
	case fault.NoDaemon:
		return Readiness{State: Unknown, Problem: problem}
	default:
		return Readiness{State: Broken, Problem: problem}
	}
}
