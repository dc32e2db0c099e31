package plugin

import (
	"cmp"
	"os"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/rundir"
)

// GatewayArg is the argument that makes kube-credd serve a port's gateway.
const GatewayArg = "__gateway"

// A gateway's socket is GatewayPrefix, its port and GatewaySuffix, in [GatewayDir].
const (
	GatewayPrefix = "gateway-"
	GatewaySuffix = ".sock"
)

// GatewayDir returns where this uid's gateways have their sockets. A port belongs
// to the machine, so the place is the same whatever a caller's home or session.
func GatewayDir() string {
	dir := cmp.Or(os.Getenv("KUBE_CRED_GATEWAY_DIR"), ipc.OwnDir())
	if !ipc.IsAbs(dir) || ipc.MakePrivateDir(dir) != nil { // as under a read-only root
		return ipc.Dir(ipc.PersonalSocket())
	}
	return dir
}

// Gateway returns the gateway of a port, which is called as the daemon is.
func (d Daemon) Gateway(port string) (Daemon, error) {
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil || number == 0 {
		return d, fault.New(fault.Usage, "--gateway-port is not a port", "give a number up to 65535, the same as in the provider's `host`")
	}
	d.gatewayPort = strconv.FormatUint(number, 10)
	d.Socket, d.Managed = GatewayDir()+separator+GatewayPrefix+d.gatewayPort+GatewaySuffix, false
	return d, nil
}

// GatewayPort returns the value of --gateway-port.
func GatewayPort(args []string) (port string, given bool) {
	for i, arg := range args {
		if arg == "--" {
			break
		}
		if value, joined := strings.CutPrefix(arg, "--gateway-port="); joined {
			port, given = value, true
		} else if arg == "--gateway-port" {
			if port, given = "", true; i+1 < len(args) {
				port = args[i+1]
			}
		}
	}
	return port, given
}

// AskGateway returns what `kube-cred TARGET --gateway-port PORT` prints.
func (d Daemon) AskGateway(port string, args []string) (string, error) {
	gateway, err := d.Gateway(port)
	if err != nil {
		return "", err
	}
	req := NewRequest(ipc.OpGet, args)
	req.RunDir = string(rundir.Own())
	output, err := gateway.Call(req)
	// A gateway of the first releases cannot start a daemon once its own copy is removed.
	if fault.Is(err, fault.NoDaemon) && strings.HasPrefix(err.Error(), "kube-credd is neither") && !d.Managed && d.start() == nil {
		return gateway.Call(req)
	}
	return output, err
}
