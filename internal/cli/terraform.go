package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
	"github.com/kube-cred/kube-cred/internal/text/shell"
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
