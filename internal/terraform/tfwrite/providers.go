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

const requirementComment = "# If the module has a required_providers already, move this entry into it.\n"

// Form is how blocks reach kube-cred and the cluster.
type Form struct {
	// Gateway is nil for blocks that talk to the cluster itself.
	Gateway *Gateway
	// ProviderSource is empty for blocks that run the kube-cred on PATH.
	ProviderSource string
}

// Providers returns a kubernetes and a helm block for each cluster, with aliases
// if there are several.
func Providers(clusters []Cluster, form Form) string {
	var blocks, aliases []string
	var command tfconfig.Expr
	var helmOnly []tfconfig.Setting
	if form.ProviderSource != "" {
		blocks, command = []string{requirementComment + Requirements(form.ProviderSource) + "\n", DefaultInstaller.Block() + "\n"}, DefaultInstaller.Attribute("command")
		if form.Gateway != nil {
			helmOnly = UnguardedShield()
		}
	}
	for _, cluster := range clusters {
		alias, name := "", ""
		if len(clusters) > 1 {
			name = identifier(cluster.Name)
			for slices.Contains(aliases, name) {
				name += "_"
			}
			aliases, alias = append(aliases, name), "alias = "+quote(name)+"\n\n"
		}
		exec := Exec{APIVersion: execcred.V1, Command: command, Call: cluster.call(form)}
		blocks = append(blocks,
			"provider \"kubernetes\" {\n"+alias+cluster.endpoint(form, "  ")+exec.Block()+shield(Kubernetes)+"\n}\n",
			"provider \"helm\" {\n"+alias+"kubernetes = {\n"+cluster.endpoint(form, "    ")+exec.Attribute()+shield(Helm3, helmOnly...)+"\n}\n}\n")
		if form.Gateway == nil { // behind which the cluster may not exist yet
			blocks = append(blocks, VersionGuard("guard", name)+"\n")
		}
	}
	return Format(strings.Join(blocks, "\n"))
}

func shield(client Client, more ...tfconfig.Setting) string {
	s := ShieldOf(client)
	return "\n\n" + ShieldLines(slices.Concat(s.Credentials, s.Kubeconfig, more))
}

func (c Cluster) call(form Form) *tfconfig.Call {
	words := func(args ...string) (exprs []tfconfig.Expr) {
		for _, arg := range args {
			exprs = append(exprs, tfconfig.String(arg))
		}
		return exprs
	}
	call := &tfconfig.Call{Words: words(c.Args...)}
	if gateway := form.Gateway; gateway != nil {
		end := slices.Index(c.Args, "--")
		if end < 0 {
			end = len(c.Args)
		}
		flags := words("--gateway-port", strconv.Itoa(gateway.Port))
		if form.ProviderSource != "" {
			flags = []tfconfig.Expr{joined(DefaultInstaller.Port())}
		}
		flags = append(flags, words("--gateway-path")...)
		for _, flag := range gateway.SettingArgs() {
			flags = append(flags, words("--"+flag[0], flag[1])...)
		}
		call.Words = slices.Insert(call.Words, end, append(words(c.EndpointArgs...), flags...)...)
	}
	for _, variable := range c.Env {
		call.Env = append(call.Env, tfconfig.Setting{Name: variable.Name, Value: tfconfig.String(variable.Value)})
	}
	return call
}

// endpoint takes the indent for the CA, as formatting leaves a heredoc alone.
func (c Cluster) endpoint(form Form, indent string) string {
	if form.Gateway != nil {
		host, trust := form.Gateway.Endpoint(c.Path)
		if form.ProviderSource != "" {
			host.Value, trust.Value = tfconfig.Join(DefaultInstaller.Attribute("gateway_host"), c.Path), DefaultInstaller.Attribute("gateway_ca")
		}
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
