package cli

import (
	"encoding/base64"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

func (s *session) printGatewayBlocks(args []string, form tfwrite.Form) error {
	targets, err := s.describe(args)
	if err == nil {
		err = s.refuseSecrets()
	}
	if err != nil {
		return err
	}
	var clusters []tfwrite.Cluster
	for _, t := range targets {
		cluster, err := s.gatewayCluster(t)
		if err != nil {
			return err
		}
		clusters = append(clusters, cluster)
	}
	const order = `# If this module creates the cluster, refer to that resource's name in args: its
# contents are then created after it, and destroyed before it. No other cluster
# may have the same host.`
	const guard = " If it has Helm releases, then run `kube-cred migrate`,\n# which adds the guard without which a failed login plans them anew."
	comment := "# Run `kube-cred gateway init` once on each machine, to make the CA.\n" + order + guard
	if form.ProviderSource != "" {
		comment = order
	} else if form.Gateway.Insecure {
		comment = "# The gateway is not verified, so this is for a runner with a single tenant.\n" + order + guard
	}
	s.stdout.printf("%s\n%s", comment, tfwrite.Providers(clusters, form))
	return nil
}

func (s *session) gatewayCluster(t describedTarget) (tfwrite.Cluster, error) {
	entry, err := s.entry(t, kube.Endpoint{}, false)
	if err != nil {
		return tfwrite.Cluster{}, err
	}
	cluster := tfwrite.Cluster{Name: entry.Name, Args: entry.Args, Env: entry.Env}
	marks := slices.Concat(t.AbsoluteArgs, entry.Args)
	for _, variable := range entry.Env {
		marks = append(marks, variable.Name+"="+variable.Value)
	}
	if s.usesSidecar() { // whose config says where the cluster is, and which takes no settings
		cluster.Path = tfwrite.ClusterPath(t.Source, marks, nil)
		return cluster, nil
	}
	resolved, err := new(target.Resolver).Resolve(s.client.Caller(), t.ref)
	if err != nil {
		return cluster, err
	}
	if cluster.EndpointArgs, err = s.endpointArgs(t.ref, resolved); err != nil {
		return cluster, err
	}
	if !resolved.MayFindEndpoint() && !slices.Contains(cluster.EndpointArgs, "--server") {
		s.stderr.note("warning: %s does not say where its cluster is, so these blocks cannot plan: add --server, and --certificate-authority unless a public CA signed its certificate", t.Label)
	}
	for _, setting := range resolved.Spec.Settings {
		marks = append(marks, setting.Name+"="+setting.Value)
	}
	cluster.Path = tfwrite.ClusterPath(t.Source, append(marks, cluster.EndpointArgs...), nil)
	return cluster, nil
}

// endpointArgs returns the settings that an exec block needs only when it is the
// gateway, and not the provider, that reaches the cluster: those that were typed,
// and over them a context's own cluster.
func (s *session) endpointArgs(ref target.Ref, resolved *target.Target) (args []string, err error) {
	flags := target.NewFlagSet()
	target.CommonFlags().VisitAll(func(flag *pflag.Flag) {
		if sources.Annotated(flag, sources.AnnotationNotForExec) {
			flags.AddFlag(flag)
		}
	})
	if _, err = target.TakeFlags(ref.Settings, flags); err != nil {
		return nil, err
	}
	if s.context != nil && ref.GatewayPort == 0 { // with a port, its server is the gateway
		if s.context.EndpointProblem != nil {
			return nil, s.context.EndpointProblem
		}
		own := s.context.Endpoint
		if own.CA != "" && resolved.Endpoint.CAFile != "" {
			_ = flags.Set("certificate-authority", "")
		}
		for _, setting := range [][2]string{
			{"server", own.Server}, {"certificate-authority-data", base64.StdEncoding.EncodeToString([]byte(own.CA))},
			{"tls-server-name", own.TLSServerName}, {"proxy-url", own.ProxyURL},
		} {
			if setting[1] != "" {
				_ = flags.Set(setting[0], setting[1]) // any text will do
			}
		}
	}
	flags.Visit(func(flag *pflag.Flag) {
		values := []string{flag.Value.String()}
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			values = list.GetSlice()
		}
		for _, value := range values {
			args = append(args, "--"+flag.Name, value)
		}
	})
	return args, nil
}
