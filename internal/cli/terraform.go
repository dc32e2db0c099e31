package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/shell"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/tfwrite"
)

// backendKubeconfig is the file that the printed backend reads.
const backendKubeconfig = "kubeconfig.yaml"

func terraformCommand() command {
	return command{
		name: "terraform", operands: "TARGET… [flags]", summary: "Print the backend, kubernetes and helm blocks to paste",
		about: `The backend's inline exec block is broken in Terraform and OpenTofu, so the
backend reads a kubeconfig; a comment gives the command that writes it. With
several targets, the first holds the state and each provider has an alias.

With --gateway it prints only the providers, in the form that plans before the
cluster exists. That needs no cluster and no login.`,
		examples: []string{
			"kube-cred terraform prod",
			"kube-cred terraform eks --cluster-name demo --region eu-west-1",
			"kube-cred terraform prod --gateway --kubernetes-version 1.34",
		},
		takesTarget: true,
		define: func(flags *pflag.FlagSet) action {
			form := gatewayFormFlags(flags)
			return func(s *session, args []string) error {
				gateway, err := form.chosen(s, "gateway-port", "insecure")
				switch {
				case err != nil:
					return err
				case gateway != nil:
					return s.printGatewayBlocks(args, gateway)
				}
				return s.printBlocks(args)
			}
		},
	}
}

func (s *session) printBlocks(args []string) error {
	entries, err := s.portableEntries(args)
	if err != nil {
		return err
	}
	var clusters []tfwrite.Cluster
	for _, entry := range entries {
		clusters = append(clusters, tfwrite.Cluster{Name: entry.Name, Args: entry.Args, Env: entry.Env, Endpoint: entry.Endpoint})
	}
	words := []string{"kube-cred", "kubeconfig", "-o", backendKubeconfig}
	if s.config != "" {
		words = append(words, "--config", s.config)
	}
	s.stdout.printf(`# The backend cannot use an inline exec block. Write its kubeconfig, which holds
# no secret and can be committed:
#   %s
%s
%s`, strings.ReplaceAll(shell.Join(slices.Concat(words, s.contextWords(), args)...), "\n", "\n#"), tfwrite.Backend(backendKubeconfig, entries[0].Name), tfwrite.Providers(clusters, nil))
	return nil
}

func (s *session) printGatewayBlocks(args []string, gateway *tfwrite.Gateway) error {
	targets, err := s.describe(args)
	if err == nil {
		err = s.refuseSecrets()
	}
	if err != nil {
		return err
	}
	endpoint, err := endpointArgs(args)
	if err != nil {
		return err
	}
	var clusters []tfwrite.Cluster
	for _, t := range targets {
		entry, err := s.entry(t, kube.Endpoint{}, false)
		if err != nil {
			return err
		}
		clusters = append(clusters, tfwrite.Cluster{Name: entry.Name, Args: entry.Args, Env: entry.Env, EndpointArgs: endpoint})
	}
	if gateway.Insecure {
		s.stdout.printf("# The gateway is not verified, so this is for a runner with a single tenant.\n")
	} else {
		s.stdout.printf("# Run `kube-cred gateway init` once on each machine, to make the CA.\n")
	}
	s.stdout.printf(`# If this module creates the cluster, refer to that resource's name in args: its
# contents are then created after it, and destroyed before it.
%s`, tfwrite.Providers(clusters, gateway))
	return nil
}

// endpointArgs picks out the settings that an exec block needs only when it is
// the gateway, and not the provider, that reaches the cluster.
func endpointArgs(args []string) (picked []string, err error) {
	flags := target.NewFlagSet()
	target.CommonFlags().VisitAll(func(flag *pflag.Flag) {
		if sources.Annotated(flag, sources.AnnotationNotForExec) {
			flags.String(flag.Name, "", "")
		}
	})
	_, err = target.TakeFlags(args, flags)
	flags.Visit(func(flag *pflag.Flag) { picked = append(picked, "--"+flag.Name, flag.Value.String()) })
	return picked, err
}

// gatewayForm is the flags that choose the gateway's form of provider block.
type gatewayForm struct {
	flags  *pflag.FlagSet
	wanted bool
	tfwrite.Gateway
}

func gatewayFormFlags(flags *pflag.FlagSet) *gatewayForm {
	form := &gatewayForm{flags: flags}
	flags.BoolVar(&form.wanted, "gateway", false, "write blocks that talk to the gateway, and so plan before the cluster exists")
	flags.IntVar(&form.Port, "gateway-port", tfwrite.DefaultGatewayPort, "the gateway's loopback `port`")
	flags.BoolVar(&form.Insecure, "insecure", false, "skip verifying the gateway's certificate, on a single-tenant runner that cannot run gateway init")
	target.GatewayFlags(flags, &form.Settings)
	return form
}

// chosen returns nil for the plain form, with which the named flags are an error.
func (f *gatewayForm) chosen(s *session, gatewayOnly ...string) (*tfwrite.Gateway, error) {
	switch i := slices.IndexFunc(gatewayOnly, f.flags.Changed); {
	case !f.wanted && i >= 0:
		return nil, fault.New(fault.Usage, "--"+gatewayOnly[i]+" has no use without --gateway", "add --gateway, or leave it out")
	case !f.wanted:
		return nil, nil
	case f.Port < 1 || f.Port > 65535:
		return nil, fault.New(fault.Usage, "--gateway-port is not a port", "give a number from 1 to 65535")
	case f.Settings.KubernetesVersion == "":
		return &f.Gateway, nil
	case f.Settings.Schema != "":
		return nil, fault.New(fault.Usage, "--kubernetes-version and --schema are both given", "keep one: each pins the gateway's schema")
	}
	_, note, err := schema.Builtin(f.Settings.KubernetesVersion)
	if note != "" {
		s.stderr.note("%s", note)
	}
	return &f.Gateway, err
}
