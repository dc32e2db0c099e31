package client

import (
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

// pingWait is how long a gateway may be silent before it is passed over.
const pingWait = 3 * time.Second

// Forget drops cached credentials.
func (c Client) Forget(target []string, req api.ForgetRequest) (api.ForgetResult, error) {
	return dropInDaemon[api.ForgetResult](c, api.OpForget, target, req)
}

// Logout ends logins.
func (c Client) Logout(target []string, req api.LogoutRequest) (api.LogoutResult, error) {
	return dropInDaemon[api.LogoutResult](c, api.OpLogout, target, req)
}

// ForgetInGateways follows [Client.Forget]: see [dropInGateways].
func (c Client) ForgetInGateways(target []string, req api.ForgetRequest) []api.ForgetResult {
	return dropInGateways[api.ForgetResult](c, api.OpForget, target, req)
}

// LogoutInGateways follows [Client.Logout]: see [dropInGateways].
func (c Client) LogoutInGateways(target []string, req api.LogoutRequest) []api.LogoutResult {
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
// outage, and for clients who have no daemon.
func dropInGateways[Result, Payload any](c Client, op ipc.Op, target []string, payload Payload) (results []Result) {
	if c.Daemon.Managed && !c.noDaemon { // a sidecar's targets are not theirs to resolve
		return nil
	}
	impatient := c
	impatient.Daemon.Timeout = min(c.Daemon.Timeout, pingWait)
	for _, port := range GatewayPorts() {
		if _, err := impatient.ControlGateway(port, api.OpPing); err != nil {
			if _, silent := errors.AsType[plugin.Silence](err); silent {
				plugin.Notify("the gateway of port " + port + " does not answer, and may still hold a credential; end it with `kube-cred gateway stop`")
			}
			continue
		}
		gateway := c
		gateway.Daemon, _ = c.Daemon.Gateway(port) // as the ping did
		gateway.noDaemon, gateway.Daemon.Passive = false, true
		if result, err := call[Result](gateway, op, target, payload); err == nil { // a mistake in the request has been reported
			results = append(results, result)
		}
	}
	return results
}
