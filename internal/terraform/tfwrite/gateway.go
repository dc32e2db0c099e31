package tfwrite

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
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

// Address is the gateway's, without a cluster's path.
func (g Gateway) Address() string { return "https://127.0.0.1:" + strconv.Itoa(g.Port) }

// ClusterPath returns what to add to the gateway's address, since clients file
// their discovery cache by address. fixed are the texts that tell the cluster from
// others, and values those that only Terraform can work out.
func ClusterPath(source string, fixed []string, values []tfconfig.Expr) tfconfig.Expr {
	name := fmt.Sprintf("%s%s-%.4x", api.GatewayPathPrefix, source, sha256.Sum256(fmt.Appendf(nil, "%q", fixed)))
	if len(values) == 0 {
		return tfconfig.String(name)
	}
	list := strings.TrimSuffix(strings.Repeat("%s, ", len(values)), ", ")
	return tfconfig.Join(tfconfig.String(name+"-"), tfconfig.Compose("sha256(jsonencode(["+list+"]))", values...))
}

// Endpoint returns the provider's address and what it trusts there.
func (g Gateway) Endpoint(path tfconfig.Expr) (host, trust tfconfig.Setting) {
	host = tfconfig.Setting{Name: "host", Value: tfconfig.Join(tfconfig.String(g.Address()), path)}
	if g.Insecure {
		return host, tfconfig.Setting{Name: "insecure", Value: tfconfig.Compose("true")}
	}
	// A bare file() would fail `terraform validate` where the CA is yet to be made.
	return host, tfconfig.Setting{Name: "cluster_ca_certificate", Value: tfconfig.Compose("try(file(%s), null)", tfconfig.String(gatewayCA))}
}

// SettingArgs returns the settings as flags and their values.
func (g Gateway) SettingArgs() (args [][2]string) {
	if version := g.Settings.KubernetesVersion; version != "" {
		args = append(args, [2]string{"kubernetes-version", version})
	}
	if g.Settings.Schema != "" {
		args = append(args, [2]string{"schema", filepath.ToSlash(g.Settings.Schema)})
	}
	for _, path := range g.Settings.CRDs {
		args = append(args, [2]string{"crds", filepath.ToSlash(path)})
	}
	for _, path := range g.Settings.ChartValues {
		args = append(args, [2]string{"crds-values", filepath.ToSlash(path)})
	}
	for _, pair := range g.Settings.ChartSet {
		args = append(args, [2]string{"crds-set", pair})
	}
	return args
}
