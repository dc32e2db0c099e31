package tfwrite

import (
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// Cluster is what one pair of provider blocks talks to.
type Cluster struct {
	Name string
	// Args are kube-cred's, less the gateway's.
	Args []string
	Env  []kubeconfig.Variable
	// Endpoint is for a provider that reaches the cluster itself, and
	// EndpointArgs are for the gateway.
	Endpoint     kube.Endpoint
	EndpointArgs []string
	// Path is from [ClusterPath], for the gateway.
	Path tfconfig.Expr
}

// Providers returns a kubernetes and a helm block for each cluster, with aliases
// if there are several. gateway may be nil.
func Providers(clusters []Cluster, gateway *Gateway) string {
	var blocks, aliases []string
	for _, cluster := range clusters {
		alias, name := "", ""
		if len(clusters) > 1 {
			name = identifier(cluster.Name)
			for slices.Contains(aliases, name) {
				name += "_"
			}
			aliases, alias = append(aliases, name), "alias = "+quote(name)+"\n\n"
		}
		exec := Exec{APIVersion: execcred.V1, Call: cluster.call(gateway)}
		blocks = append(blocks,
			"provider \"kubernetes\" {\n"+alias+cluster.endpoint(gateway, "  ")+exec.Block()+shield(Kubernetes)+"\n}\n",
			"provider \"helm\" {\n"+alias+"kubernetes = {\n"+cluster.endpoint(gateway, "    ")+exec.Attribute()+shield(Helm3)+"\n}\n}\n")
		if gateway == nil { // behind which the cluster may not exist yet
			blocks = append(blocks, versionGuard(name))
		}
	}
	return Format(strings.Join(blocks, "\n"))
}

func shield(client Client) string {
	s := ShieldOf(client)
	return "\n\n" + ShieldLines(slices.Concat(s.Credentials, s.Kubeconfig))
}

func (c Cluster) call(gateway *Gateway) *tfconfig.Call {
	args := c.Args
	if gateway != nil {
		end := slices.Index(args, "--")
		if end < 0 {
			end = len(args)
		}
		flags := []string{"--gateway-port", strconv.Itoa(gateway.Port), "--gateway-path"}
		for _, flag := range gateway.SettingArgs() {
			flags = append(flags, "--"+flag[0], flag[1])
		}
		args = slices.Concat(args[:end], c.EndpointArgs, flags, args[end:])
	}
	call := new(tfconfig.Call)
	for _, arg := range args {
		call.Words = append(call.Words, tfconfig.String(arg))
	}
	for _, variable := range c.Env {
		call.Env = append(call.Env, tfconfig.Setting{Name: variable.Name, Value: tfconfig.String(variable.Value)})
	}
	return call
}

// endpoint takes the indent for the CA, as formatting leaves a heredoc alone.
func (c Cluster) endpoint(gateway *Gateway, indent string) string {
	if gateway != nil {
		host, trust := gateway.Endpoint(c.Path)
		return host.Name + " = " + host.Value.Source() + "\n" + trust.Name + " = " + trust.Value.Source() + "\n\n"
	}
	var text strings.Builder
	for _, setting := range [][2]string{{"host", c.Endpoint.Server}, {"tls_server_name", c.Endpoint.TLSServerName}, {"proxy_url", c.Endpoint.ProxyURL}} {
		if setting[1] != "" {
			text.WriteString(setting[0] + " = " + quote(setting[1]) + "\n\n")
		}
	}
	if c.Endpoint.CA != "" {
		text.WriteString("cluster_ca_certificate = <<-PEM\n")
		unevaluated := strings.NewReplacer("${", "$${", "%{", "%%{")
		for line := range strings.Lines(c.Endpoint.CA) {
			text.WriteString(strings.TrimRight(indent+"  "+unevaluated.Replace(strings.TrimSpace(line)), " ") + "\n")
		}
		text.WriteString(indent + "PEM\n\n")
	}
	return text.String()
}

// Backend returns a kubernetes backend that reads one context of a kubeconfig.
func Backend(kubeconfigPath, context string) string {
	return Format("terraform {\nbackend \"kubernetes\" {\nsecret_suffix = \"state\"\nconfig_path = " + quote(kubeconfigPath) +
		"\nconfig_context = " + quote(context) + "\n}\n}\n")
}

func identifier(name string) string {
	name = strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '-' {
			return r
		}
		return '_'
	}, name)
	if !unicode.IsLetter([]rune(name)[0]) {
		return "_" + name
	}
	return name
}
