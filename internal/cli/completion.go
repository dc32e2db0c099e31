package cli

import (
	"embed"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

const (
	// completeArg is how the scripts ask. It takes the words so far, of which
	// the last is being typed, and prints a candidate a line.
	completeArg = "__complete"
	// completeFiles is the answer that leaves the word to the shell.
	completeFiles = ":files"
)

//go:embed completions
var completionScripts embed.FS

func completionCommand() command {
	return command{
		name: "completion", operands: "bash | zsh | fish | powershell", summary: "Print a shell's completion script",
		examples: []string{
			"source <(kube-cred completion bash)", "source <(kube-cred completion zsh)", "kube-cred completion fish | source",
			"kube-cred completion powershell | Out-String | Invoke-Expression",
		},
		words: []string{"bash", "zsh", "fish", "powershell"},
		define: withoutFlags(func(s *session, args []string) error {
			script, err := completionScripts.ReadFile("completions/kube-cred." + strings.Join(args, " "))
			if err != nil {
				return fault.New(fault.Usage, "completion needs one of bash, zsh, fish and powershell", "see `kube-cred help completion`")
			}
			s.stdout.printf("%s", script)
			return nil
		}),
	}
}

func complete(s *session, words []string) error {
	if len(words) == 0 {
		words = []string{""}
	}
	before, typed := words[:len(words)-1], words[len(words)-1]
	for _, candidate := range s.candidates(before, typed) {
		if candidate == completeFiles || strings.HasPrefix(candidate, typed) {
			s.stdout.printf("%s\n", candidate)
		}
	}
	return s.stdout.err
}

func (s *session) candidates(before []string, typed string) []string {
	if slices.Contains(before, "--") || len(before) > 0 && before[len(before)-1] == "--config" {
		return []string{completeFiles}
	}
	if before, _ = target.TakeFlags(before, s.globalFlags(new(bool))); len(before) == 0 {
		return slices.Concat(commandNames(), target.SourceNames())
	}
	c, isCommand := lookupCommand(before[0])
	operands := before[1:]
	if !isCommand {
		c, operands = getCommand(), before
	}
	flags := commandFlags(c)
	operands, _ = target.TakeFlags(operands, flags)
	inline := target.SourceIndex(operands) >= 0
	if source, ok := s.sourceOf(operands); ok && c.takesTarget {
		flags.AddFlagSet(target.SourceFlags(source))
		flags.AddFlagSet(target.CommonFlags())
	} else if ok && c.sourceFlags != nil {
		flags.AddFlagSet(c.sourceFlags(source))
	}
	switch valued := flagBefore(flags, before[len(before)-1]); {
	case valued != nil && sources.Annotated(valued, sources.AnnotationPath):
		return []string{completeFiles}
	case valued != nil && valued.Name == contextFlag:
		return contextNames(c.takesTarget)
	case valued != nil:
		return valued.Annotations[sources.AnnotationChoices]
	case strings.HasPrefix(typed, "-") || inline:
		names := target.FlagNames(flags)
		for i := range names {
			names[i] = "--" + names[i]
		}
		return names
	case c.name == "install":
		return []string{completeFiles}
	case len(operands) > 0 && strings.Contains(c.operands, "TARGET…"):
		return slices.DeleteFunc(slices.Clone(s.targetNames()), func(name string) bool { return slices.Contains(operands, name) })
	case len(operands) > 0 || c.takesTarget && flags.Changed(contextFlag):
		return nil
	case c.name == "help":
		return helpTopics()
	case c.name == "get":
		return s.targetNames()
	case c.takesTarget:
		return slices.Concat(s.targetNames(), target.SourceNames())
	}
	return c.words
}

// sourceOf returns the source of the first target in operands.
func (s *session) sourceOf(operands []string) (sources.Definition, bool) {
	if i := target.SourceIndex(operands); i >= 0 {
		return target.LookupSource(operands[i])
	}
	if len(operands) > 0 {
		if t, err := new(target.Resolver).Resolve(caller.Self(), target.Ref{Name: operands[0], Config: s.config}); err == nil {
			return target.LookupSource(t.Spec.Source)
		}
	}
	return sources.Definition{}, false
}

// flagBefore returns the flag that word names, if its value comes next.
func flagBefore(flags *pflag.FlagSet, word string) *pflag.Flag {
	flag := target.LookupFlag(flags, word)
	if flag == nil || flag.NoOptDefVal != "" {
		return nil
	}
	return flag
}
