package tfwrite

import (
	"strconv"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/tfconfig"
)

// DefaultGatewayPort is the one that blocks name unless told otherwise.
const DefaultGatewayPort = 21443

// gatewayCA is spelt so that a committed block holds for every user.
const gatewayCA = "~/.local/state/kube-cred/gateway-ca.crt"

// Gateway is the form of block whose provider talks to the gateway.
type Gateway struct {
	Port int
	// Insecure is for runners on which nothing can make the CA beforehand.
	Insecure bool
	// Settings have their paths as typed.
	Settings api.GatewaySettings
}

// Endpoint returns the provider's address and what it trusts there.
func (g Gateway) Endpoint() (host, trust tfconfig.Setting) {
	host = tfconfig.Setting{Name: "host", Value: tfconfig.String("https://127.0.0.1:" + strconv.Itoa(g.Port))}
	if g.Insecure {
		return host, tfconfig.Setting{Name: "insecure", Value: tfconfig.Compose("true")}
	}
	// A bare file() would fail `terraform validate` where the CA is yet to be made.
	return host, tfconfig.Setting{Name: "cluster_ca_certificate", Value: tfconfig.Compose("try(file(%s), null)", tfconfig.String(gatewayCA))}
}

// Args returns the flags and values that turn a call into one of the gateway.
func (g Gateway) Args() [][2]string {
	return append([][2]string{{"gateway-port", strconv.Itoa(g.Port)}}, g.SettingArgs()...)
}

// SettingArgs is [Gateway.Args] without the port.
func (g Gateway) SettingArgs() (args [][2]string) {
	if version := g.Settings.KubernetesVersion; version != "" {
		args = append(args, [2]string{"kubernetes-version", version})
	}
	if g.Settings.Schema != "" {
		args = append(args, [2]string{"schema", g.Settings.Schema})
	}
	for _, path := range g.Settings.CRDs {
		args = append(args, [2]string{"crds", path})
	}
	for _, path := range g.Settings.ChartValues {
		args = append(args, [2]string{"crds-values", path})
	}
	for _, pair := range g.Settings.ChartSet {
		args = append(args, [2]string{"crds-set", pair})
	}
	return args
}
