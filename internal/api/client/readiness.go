package client

import (
	"errors"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

// Readiness says whether a target needs a login. It uses no network, and starts
// no daemon: with none running, no login is held.
func (c Client) Readiness(target []string) api.Readiness {
	c.Daemon.Passive, c.NonInteractive = true, true
	readiness, err := call[api.Readiness](c, api.OpReadiness, target, struct{}{})
	if errors.Is(err, plugin.ErrNotRunning) && !c.Daemon.Managed {
		c.noDaemon = true
		readiness, err = call[api.Readiness](c, api.OpReadiness, target, struct{}{})
	}
	if err != nil {
		return api.ReadinessAfter(err)
	}
	return readiness
}
