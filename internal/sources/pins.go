package sources

import (
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Pinner is a source whose meaning also comes from the caller's shell. An exec
// block records that part, so as to mean the same in another shell.
type Pinner interface {
	// Pins uses no network and needs no login. found is the target's endpoint.
	Pins(c *caller.Caller, found kube.Endpoint) Pins
}

// Pins are what an exec block is to record.
type Pins struct {
	// Cluster says which cluster is meant, and is recorded everywhere.
	Cluster []Pin
	// Machine means nothing to other people, and is recorded only by --merge.
	Machine []Pin
	// Qualifiers tell the cluster from others of its name, the best first.
	Qualifiers []string
	// Vague says that even with the pins, the target could mean another cluster.
	Vague bool
	// Note tells of an identity that --merge cannot record.
	Note string
}

// Pin is recorded as its flag, unless the target sets that itself, or else as its
// variable. With no value, the variable that an earlier merge recorded is removed.
type Pin struct{ Flag, Variable, Value string }
