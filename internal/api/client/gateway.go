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
	gateway, err := c.ofGateway(port)
	if err != nil {
		return api.GatewayInfo{}, err
	}
	gateway.Daemon.AwaitExit = op == api.OpStop
	return decoded[api.GatewayInfo](gateway.Daemon.Call(ipc.Request{Op: op}))
}

// ofGateway returns a client that asks a port's gateway, and starts none.
func (c Client) ofGateway(port string) (_ Client, err error) {
	c.Daemon, err = c.Daemon.Gateway(port)
	c.noDaemon, c.Daemon.Passive = false, true
	return c, err
}
