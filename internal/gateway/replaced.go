package gateway

import (
	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
)

// FirstCluster returns the first that answered. Its Server is empty if none has.
func (g *Gateway) FirstCluster() kube.Endpoint {
	l := &g.upstream.locator
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.first
}

// Replaced looks whether that one is still the target's, and returns a warning if not.
func (g *Gateway) Replaced() *fault.Error {
	first := g.FirstCluster()
	if first.Server == "" {
		return nil
	}
	ask := api.FreshAccess
	if held := g.upstream.locator.usable(ask); held != nil {
		ask.Holds = held.key()
	}
	now, err := g.upstream.locator.access(ask)
	if err != nil || now.KeepHeld || first.SameCluster(now.Endpoint) {
		return nil //nolint:nilerr // a cluster that is gone, or cannot be looked up, was not replaced
	}
	return ReplacedWarning(g.label)
}

// ReplacedWarning is for a cluster that Terraform still takes to have its old contents.
func ReplacedWarning(label string) *fault.Error {
	return Notice("warning: the cluster of "+label+" was replaced, and the new one is empty of all that the old one held",
		"run a second apply to fill it")
}
