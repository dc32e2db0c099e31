package client

import (
	"os"
	"strings"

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

// GatewayPorts lists those at which this user may have a gateway.
func GatewayPorts() (ports []string) {
	entries, _ := os.ReadDir(plugin.GatewayDir()) // without the directory, none runs
	for _, entry := range entries {
		if name, isSocket := strings.CutSuffix(entry.Name(), plugin.GatewaySuffix); isSocket && strings.HasPrefix(name, plugin.GatewayPrefix) {
			ports = append(ports, strings.TrimPrefix(name, plugin.GatewayPrefix))
		}
	}
	return ports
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
