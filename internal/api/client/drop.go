package client

import (
	"errors"
	"fmt"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

// Forget drops cached credentials.
func (c Client) Forget(target []string, req api.ForgetRequest) (api.ForgetResult, error) {
	return dropInDaemon[api.ForgetResult](c, api.OpForget, target, req)
}

// Logout ends logins.
func (c Client) Logout(target []string, req api.LogoutRequest) (api.LogoutResult, error) {
	return dropInDaemon[api.LogoutResult](c, api.OpLogout, target, req)
}

// ForgetInGateways follows [Client.Forget]: see [dropInGateways].
func (c Client) ForgetInGateways(target []string, req api.ForgetRequest) ([]api.ForgetResult, error) {
	return dropInGateways[api.ForgetResult](c, api.OpForget, target, req)
}

// LogoutInGateways follows [Client.Logout]: see [dropInGateways].
func (c Client) LogoutInGateways(target []string, req api.LogoutRequest) ([]api.LogoutResult, error) {
	return dropInGateways[api.LogoutResult](c, api.OpLogout, target, req)
}

// dropInDaemon reaches the user's running daemon whatever KUBE_CRED_NO_DAEMON says,
// since it would go on serving other shells.
func dropInDaemon[Result, Payload any](c Client, op ipc.Op, target []string, payload Payload) (Result, error) {
	if running := c; c.noDaemon && !c.Daemon.Managed {
		running.noDaemon, running.Daemon.Passive = false, true
		if result, err := call[Result](running, op, target, payload); !errors.Is(err, plugin.ErrNotRunning) {
			return result, err
		}
	}
	return call[Result](c, op, target, payload)
}

// dropInGateways reaches the credentials that the user's gateways keep for an
// outage, and for clients who have no daemon. It fails for those that are silent.
func dropInGateways[Result, Payload any](c Client, op ipc.Op, target []string, payload Payload) (results []Result, missed error) {
	if c.Daemon.Managed && !c.noDaemon { // a sidecar's targets are not theirs to resolve
		return nil, nil
	}
	for _, port := range GatewayPorts() {
		gateway, err := c.ofGateway(port)
		if err != nil { // some other file
			continue
		}
		result, err := call[Result](gateway, op, target, payload)
		if _, silent := errors.AsType[plugin.Silence](err); silent {
			missed = errors.Join(missed, fmt.Errorf("the gateway of port %s may still hold a credential: %w", port, err))
		} else if err == nil { // or else it has ended, or the daemon has named the same mistake
			results = append(results, result)
		}
	}
	return results, missed
}
