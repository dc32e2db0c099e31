package cli

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// backendKubeconfig is the file that the printed backend reads.
const backendKubeconfig = "kubeconfig.yaml"

func terraformCommand() command {
	return command{
		name: "terraform", operands: "TARGET… [flags]", summary: "Print the kubernetes, helm and backend blocks to paste",
		about: `The backend's inline exec block is broken in Terraform and OpenTofu, so the
backend reads a kubeconfig; a comment gives the command that writes it. With
several targets, the first holds the state and each provider has an alias.

With --provider, the providers run the kube-cred that terraform init installs.
With --gateway it prints only the providers, in the form that plans before the
cluster exists. That needs no cluster and no login. With Helm releases, then
run kube-cred migrate, which adds their guard.`,
		examples: []string{
			"kube-cred terraform prod",
			"kube-cred terraform eks --cluster-name demo --region eu-west-1",
			"kube-cred terraform prod --gateway --kubernetes-version 1.34",
		},
		takesTarget: true,
		define: func(flags *pflag.FlagSet) action {
			given := formFlags(flags)
			return func(s *session, args []string) error {
				args = s.portableArgs(args)
				form, err := given.chosen(s, "gateway-port", "insecure")
				switch {
				case err != nil:
					return err
				case form.Gateway != nil:
					return s.printGatewayBlocks(args, form)
				}
				return s.printBlocks(args, form)
			}
		},
	}
}

func (s *session) printBlocks(args []string, form tfwrite.Form) error {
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
	onPath := ""
	if form.ProviderSource != "" {
		onPath = "\n# It is read before init installs any provider, so it needs kube-cred on PATH."
	}
	s.stdout.printf(`%s
# Only if the state is kept in this cluster. The backend cannot use an inline
# exec block. Write its kubeconfig, which holds no secret and can be committed:
#   %s%s
%s`, tfwrite.Providers(clusters, form), strings.ReplaceAll(shell.POSIX(slices.Concat(words, s.contextWords(), args)...), "\n", "\n#"), onPath, tfwrite.Backend(backendKubeconfig, entries[0].Name))
	return nil
}
