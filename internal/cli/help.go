package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/shell"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

const (
	// flagsTopic is the page of the flags that every source has.
	flagsTopic = "flags"
	whoamiHint = "`kube-cred doctor` shows who the cluster says you are"
)

func helpCommand() command {
	return command{
		name: "help", operands: "[COMMAND | SOURCE | flags]", summary: "Show the flags and examples of a command or source",
		examples: []string{"kube-cred help run", "kube-cred help vault-kv", "kube-cred help flags"},
		define:   withoutFlags(help),
	}
}

func helpTopics() []string {
	return slices.Concat(commandNames(), target.SourceNames(), []string{flagsTopic, "kube-credd"})
}

func help(s *session, args []string) error {
	topic := append(args, "-")[0]
	c, isCommand := lookupCommand(topic)
	source, isSource := target.LookupSource(topic)
	switch {
	case strings.HasPrefix(topic, "-"):
		printOverview(s.stdout)
	case isCommand:
		printCommandHelp(s.stdout, c)
	case isSource:
		printSourceHelp(s.stdout, source)
	case topic == flagsTopic:
		printCommonFlags(s.stdout)
	case topic == "kube-credd":
		s.stdout.printf("%s", daemon.Usage())
	case topic == "whoami":
		return fault.New(fault.Usage, `no help for "whoami"`, whoamiHint)
	default:
		return fault.New(fault.Usage, fmt.Sprintf("no help for %q", suggest.Word(topic)), suggest.Hint(topic, helpTopics(), "", "see `kube-cred help`"))
	}
	return nil
}

func printOverview(out *output) {
	out.printf(`kube-cred gives Terraform, Helm and kubectl a fresh Kubernetes credential from
Vault, EKS, GKE, AKS or an OIDC provider, through one static exec block.
`)
	printExamples(out, []string{
		"kube-cred migrate          # in a Terraform module",
		"kube-cred adopt --verify   # for kubectl's contexts",
		"kube-cred doctor --all     # who you are on each cluster",
		"kube-cred run eks --cluster-name demo -- terraform apply",
	})
	for _, group := range commandGroups() {
		heading(out, group.title)
		for _, c := range group.commands {
			out.printIndented(fmt.Sprintf("  %-12s", c.name), 14, c.summary)
		}
	}
	heading(out, "Sources, whose credential `kube-cred SOURCE [flags]` prints")
	for _, source := range target.Sources() {
		out.printIndented(fmt.Sprintf("  %-18s", source.Name), 20, source.Summary)
	}
	out.printf("\nMost commands take a TARGET: SOURCE [flags], a name from the config file, or\n--kube-context NAME. `kube-cred help NAME` has a command's or source's flags.\n")
	heading(out, "Exit codes")
	out.printf(`  1 anything else         4 login required   6 source unreachable or failing
  2 bad flags or config   5 refused          7 no such secret, role or cluster
  3 daemon unreachable, or gateway port taken
`)
}

func printCommandHelp(out *output, c command) {
	out.printf("%s.\n", c.summary)
	if c.about != "" {
		out.printf("\n%s\n", c.about)
	}
	heading(out, "Usage")
	out.printf("  %s\n", strings.TrimSpace("kube-cred "+c.name+" "+c.operands))
	printFlags(out, "Flags", commandFlags(c))
	for _, source := range target.Sources() {
		if c.sourceFlags != nil {
			printFlags(out, "Flags for "+source.Name, c.sourceFlags(source))
		}
	}
	printExamples(out, c.examples)
}

// commandFlags returns the flags that a command takes besides a target's settings.
func commandFlags(c command) *pflag.FlagSet {
	flags, forTargets := target.NewFlagSet(), target.NewFlagSet()
	c.define(flags)
	defineContextFlag(c, flags)
	new(target.Ref).Flags(forTargets)
	if c.name == "get" {
		flags.AddFlagSet(forTargets)
	} else if c.takesTarget {
		flags.AddFlag(forTargets.Lookup("config"))
	}
	return flags
}

func printSourceHelp(out *output, source sources.Definition) {
	out.printIndented("", 0, strings.TrimSuffix(source.Summary, ".")+".")
	heading(out, "Usage")
	out.printf("  kube-cred %s [flags] [--token-only]\n\nIn the config file, each flag is a key beside `source: %[1]s`.\n", source.Name)
	printFlags(out, "Flags", target.SourceFlags(source))
	out.printf("\n`kube-cred help %s` has those of every source: for the cluster's address, the\ncache and the gateway.\n", flagsTopic)
	printExamples(out, source.Examples)
}

func printCommonFlags(out *output) {
	out.printf("The flags that every source takes besides its own. In the config file, each\nbut those of a call is a key of the target.\n")
	common, gateway, call := target.NewFlagSet(), target.NewFlagSet(), target.NewFlagSet()
	target.GatewayFlags(gateway, new(api.GatewaySettings))
	target.CommonFlags().VisitAll(func(flag *pflag.Flag) {
		if gateway.Lookup(flag.Name) == nil {
			common.AddFlag(flag)
		}
	})
	new(target.Ref).Flags(call)
	printFlags(out, "The cluster and the cache", common)
	printFlags(out, "The gateway, before the cluster exists", gateway)
	printFlags(out, "A call", call)
	printExamples(out, []string{
		"kube-cred kubeconfig gke --server https://kube.example.com",
		"kube-cred run --gateway prod --kubernetes-version 1.34 -- terraform apply",
	})
}

func heading(out *output, title string) { out.printf("\n%s\n", out.paint(bold, title+":")) }

func printFlags(out *output, title string, flags *pflag.FlagSet) {
	const indent = 28
	if flags.HasAvailableFlags() {
		heading(out, title)
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		value, usage := pflag.UnquoteUsage(flag)
		name := strings.TrimRight("  --"+flag.Name+" "+strings.ToUpper(strings.NewReplacer("stringArray", "value", "strings", "list", "string", "value").Replace(value)), " ")
		if flag.Shorthand != "" {
			name = "  -" + flag.Shorthand + "," + name[1:]
		}
		if len(name) > indent-2 {
			out.printf("%s\n", name)
			name = ""
		}
		out.printIndented(fmt.Sprintf("%-*s", indent, name), indent, usage+flagNotes(flag, usage))
	})
}

func flagNotes(flag *pflag.Flag, usage string) (notes string) {
	choices := flag.Annotations[sources.AnnotationChoices]
	if slices.ContainsFunc(choices, func(choice string) bool { return !strings.Contains(usage, choice) }) {
		notes = ": " + strings.Join(choices, ", ")
	}
	if sources.Annotated(flag, sources.AnnotationRequired) {
		return notes + " (required)"
	}
	if !slices.Contains([]string{"", "false", "0", "0s", "[]"}, flag.DefValue) {
		return notes + " (default " + strings.Replace(flag.DefValue, "m0s", "m", 1) + ")"
	}
	return notes
}

// printExamples continues a long command on the next line, so that it can still
// be pasted.
func printExamples(out *output, examples []string) {
	heading(out, "Examples")
	for _, example := range examples {
		margin := "  "
		for len(margin)+len(example) > width {
			cut := strings.LastIndex(example[:width-len(margin)], " -")
			if cut <= 0 {
				break
			}
			out.printf("%s%s %s\n", margin, example[:cut], shell.Continuation)
			margin, example = "      ", example[cut+1:]
		}
		out.printf("%s%s\n", margin, example)
	}
}
