package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kube-cred/kube-cred/internal/execcred"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/shell"
)

// backendKubeconfig is the file that the printed backend reads.
const backendKubeconfig = "kubeconfig.yaml"

func terraformCommand() command {
	return command{
		name: "terraform", operands: "TARGET…", summary: "Print the backend, kubernetes and helm blocks to paste",
		about: `The backend's inline exec block is broken in Terraform and OpenTofu, so the
backend reads a kubeconfig; a comment gives the command that writes it. With
several targets, the first holds the state and each provider has an alias.`,
		examples:    []string{"kube-cred terraform prod > kube.tf", "kube-cred terraform eks --cluster-name demo --region eu-west-1"},
		takesTarget: true,
		define: withoutFlags(func(s *session, args []string) error {
			entries, err := s.portableEntries(args)
			if err != nil {
				return err
			}
			words := []string{"kube-cred", "kubeconfig", "-o", backendKubeconfig}
			if s.config != "" {
				words = append(words, "--config", s.config)
			}
			s.stdout.printf("%s", terraformBlocks(entries, shell.Join(slices.Concat(words, s.contextWords(), args)...)))
			return nil
		}),
	}
}

func terraformBlocks(entries []kubeconfig.Entry, kubeconfigCommand string) string {
	var hcl strings.Builder
	fmt.Fprintf(&hcl, `# The backend cannot use an inline exec block. Write its kubeconfig, which holds
# no secret and can be committed:
#   %s
terraform {
  backend "kubernetes" {
    secret_suffix  = "state"
    config_path    = %s
    config_context = %s
  }
}
`, strings.ReplaceAll(kubeconfigCommand, "\n", "\n#"), hclString(backendKubeconfig), hclString(entries[0].Name))
	var aliases []string
	for _, entry := range entries {
		alias := ""
		if len(entries) > 1 {
			name := hclIdentifier(entry.Name)
			for slices.Contains(aliases, name) {
				name += "_"
			}
			aliases, alias = append(aliases, name), "  alias = "+hclString(name)+"\n\n"
		}
		fmt.Fprintf(&hcl, "\nprovider \"kubernetes\" {\n%s%s}\n", alias, connection(entry, "  ", "exec {"))
		fmt.Fprintf(&hcl, "\nprovider \"helm\" {\n%s  kubernetes = {\n%s  }\n}\n", alias, connection(entry, "    ", "exec = {"))
	}
	return hcl.String()
}

// connection returns the attributes that both providers take, as `terraform
// fmt` would lay them out.
func connection(entry kubeconfig.Entry, indent, execOpening string) string {
	var lines []string
	for _, attribute := range [][2]string{
		{"host", entry.Endpoint.Server}, {"tls_server_name", entry.Endpoint.TLSServerName}, {"proxy_url", entry.Endpoint.ProxyURL},
	} {
		if attribute[1] != "" {
			lines = append(lines, attribute[0]+" = "+hclString(attribute[1]), "")
		}
	}
	if entry.Endpoint.CA != "" {
		lines = append(lines, "cluster_ca_certificate = <<-PEM")
		for line := range strings.Lines(entry.Endpoint.CA) {
			lines = append(lines, "  "+escapeTemplates(strings.TrimSpace(line)))
		}
		lines = append(lines, "PEM", "")
	}
	var args []string
	for _, arg := range entry.Args {
		args = append(args, hclString(arg))
	}
	lines = append(lines, execOpening, "  api_version = "+hclString(execcred.V1), "  command     = "+hclString(entry.Command), "  args        = ["+strings.Join(args, ", ")+"]")
	if len(entry.Env) > 0 {
		var env []string
		for _, variable := range entry.Env {
			env = append(env, hclString(variable.Name)+" = "+hclString(variable.Value))
		}
		lines = append(lines, "  env         = { "+strings.Join(env, ", ")+" }")
	}
	lines = append(lines, "}")
	var block strings.Builder
	for _, line := range lines {
		block.WriteString(strings.TrimRight(indent+line, " ") + "\n")
	}
	return block.String()
}

func hclString(text string) string {
	var quoted strings.Builder
	for _, r := range escapeTemplates(text) {
		switch {
		case r == '"' || r == '\\':
			quoted.WriteString(`\` + string(r))
		case unicode.IsControl(r):
			fmt.Fprintf(&quoted, `\u%04x`, r)
		default:
			quoted.WriteRune(r)
		}
	}
	return `"` + quoted.String() + `"`
}

// escapeTemplates keeps ${ and %{ from being evaluated.
func escapeTemplates(text string) string {
	return strings.NewReplacer("${", "$${", "%{", "%%{").Replace(text)
}

func hclIdentifier(name string) string {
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
