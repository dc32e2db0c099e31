package client

import (
	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// For returns a client that asks as another process of this user would, and
// never prompts.
func For(environ []string, dir string, inProcess Answerer) (Client, error) {
	other := caller.New(environ, dir)
	daemon, err := plugin.FindDaemonOf(other.Getenv)
	daemon.Socket = other.Path(daemon.Socket)
	return Client{Daemon: daemon, NonInteractive: true, inProcess: inProcess, other: other, noDaemon: plugin.IsOn(other.Getenv("KUBE_CRED_NO_DAEMON"))}, err
}

// ControlGateway sends [api.OpPing] or [api.OpStop] to a port's gateway. It starts none.
func (c Client) ControlGateway(port string, op ipc.Op) (api.GatewayInfo, error) {
	gateway, err := c.Daemon.Gateway(port)
	if err != nil {
		return api.GatewayInfo{}, err
	}
	gateway.Passive, gateway.AwaitExit = true, op == api.OpStop
	return decoded[api.GatewayInfo](gateway.Call(ipc.Request{Op: op}))
}
