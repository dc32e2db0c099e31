package target

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/text/unicode/norm"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// Ref is a command line that names a target, with its settings still unparsed.
type Ref struct {
	// Exactly one of Name and Source is set.
	Name, Source string
	// Settings are an inline target's flags, or those added to a named one.
	Settings []string
	// Config is the value of --config.
	Config    string
	TokenOnly bool
	// GatewayPort asks for a token of that port's gateway, in place of the credential.
	GatewayPort uint16
	// GatewayPath says that the client's address for the gateway has a path.
	GatewayPath bool
}

// Flags binds the flags that go with any target without being settings of it.
func (r *Ref) Flags(flags *pflag.FlagSet) {
	flags.StringVar(&r.Config, "config", "", "the config `file` (default $KUBE_CRED_CONFIG, else "+filepath.Join(caller.UsualConfigDir, "config.yaml")+")")
	sources.Annotate(flags, "config", sources.AnnotationPath)
	flags.BoolVar(&r.TokenOnly, "token-only", false, "print the bare token instead of an ExecCredential")
	flags.Uint16Var(&r.GatewayPort, "gateway-port", 0, "start a gateway on this loopback `port`, and print a token for it in place of the credential")
	flags.BoolVar(&r.GatewayPath, "gateway-path", false, "the client's address for the gateway ends in /cluster/NAME, which gives it a discovery cache of its own")
}

// ParseRef reads `get NAME [flags]`, `SOURCE [flags]`, or another tool's form,
// in which flags come before the source.
func ParseRef(args []string) (Ref, error) {
	var ref Ref
	flags := NewFlagSet()
	ref.Flags(flags)
	args, err := TakeFlags(args, flags)
	if err != nil {
		return ref, err
	}
	source := SourceIndex(args)
	switch {
	case source >= 0:
		ref.Source, ref.Settings = args[source], slices.Delete(slices.Clone(args), source, source+1)
	case len(args) > 1 && args[0] == "get" && !strings.HasPrefix(args[1], "-") && args[1] != "":
		ref.Name, ref.Settings = norm.NFC.String(args[1]), args[2:]
	case len(args) == 0 || args[0] == "get" || strings.HasPrefix(args[0], "-"):
		return ref, fault.New(fault.Usage, "no target is named", "write `get NAME` or `SOURCE [flags]`, with the flags last")
	default:
		return ref, unknownSource(args[0]).Of(fault.UnknownWord)
	}
	return ref, nil
}

// SourceIndex returns where an inline target names its source, or -1.
func SourceIndex(args []string) int {
	if len(args) == 0 {
		return -1
	}
	for _, source := range Sources() {
		if args[0] == source.Name {
			return 0
		}
		if source.FindName != nil && strings.HasPrefix(args[0], "-") {
			if i := source.FindName(args); i >= 0 {
				return i
			}
		}
	}
	return -1
}

// TakesCommand reports whether args are an inline target that has a command of
// its own after --.
func TakesCommand(args []string) bool {
	if SourceIndex(args) != 0 {
		return false
	}
	source, _ := LookupSource(args[0])
	return commandFlag(SourceFlags(source)) != nil
}

func commandFlag(flags *pflag.FlagSet) (command *pflag.Flag) {
	flags.VisitAll(func(flag *pflag.Flag) {
		if sources.Annotated(flag, sources.AnnotationCommand) {
			command = flag
		}
	})
	return command
}

// Args is the inverse of [ParseRef].
func (r Ref) Args() []string {
	args := []string{r.Source}
	if r.Name != "" {
		args = []string{"get", r.Name}
	}
	if r.Config != "" {
		args = append(args, "--config", r.Config)
	}
	if r.TokenOnly {
		args = append(args, "--token-only")
	}
	if r.GatewayPath {
		args = append(args, "--gateway-path")
	}
	return append(args, r.Settings...)
}

// TakeFlags parses those arguments before any -- that flags defines, and
// returns the others in order. It lets a command's flags mix with a target's.
func TakeFlags(args []string, flags *pflag.FlagSet) ([]string, error) {
	var own, rest []string
	for i := 0; i < len(args); i++ {
		if args[i] == "--" {
			rest = append(rest, args[i:]...)
			break
		}
		name, _, hasValue := strings.Cut(args[i], "=")
		flag := LookupFlag(flags, name)
		if flag == nil {
			rest = append(rest, args[i])
			continue
		}
		own = append(own, args[i])
		if !hasValue && flag.NoOptDefVal == "" && i+1 < len(args) {
			i++
			own = append(own, args[i])
		}
	}
	return rest, FlagError(flags.Parse(own), flags, "")
}

// LookupFlag returns the flag that a word such as --out or -o names, or nil.
func LookupFlag(flags *pflag.FlagSet, word string) *pflag.Flag {
	if long, ok := strings.CutPrefix(word, "--"); ok {
		return flags.Lookup(long)
	}
	if len(word) == 2 && word[0] == '-' {
		return flags.ShorthandLookup(word[1:])
	}
	return nil
}

// parseSettings reads a source's flags without applying them.
func parseSettings(c *caller.Caller, definition sources.Definition, args []string) ([]Setting, error) {
	t, flags := newTarget(definition)
	if dialect, ok := t.Source.(sources.Dialect); ok {
		var err error
		if args, err = dialect.Translate(args, flags); err != nil {
			return nil, err
		}
	}
	var settings []Setting
	err := flags.ParseAll(args, func(flag *pflag.Flag, value string) error {
		settings = append(settings, newSetting(c, "", flag, value, false))
		return nil
	})
	if err != nil {
		new(Ref).Flags(flags) // one of those may have been meant
		return nil, FlagError(err, flags, definition.Name)
	}
	command := commandFlag(flags)
	if flags.NArg() > 0 && (command == nil || flags.ArgsLenAtDash() != 0) {
		return nil, fault.New(fault.Usage, fmt.Sprintf("unexpected argument %q", suggest.Word(flags.Arg(0))), "see `kube-cred help "+definition.Name+"`")
	}
	for i, word := range flags.Args() {
		settings = append(settings, newSetting(c, "", command, word, i == 0))
	}
	return settings, nil
}

// FlagError rewords pflag's error with a fix, and without the value it quotes.
// topic is the help topic that lists the flags.
func FlagError(err error, flags *pflag.FlagSet, topic string) error {
	if err == nil {
		return nil
	}
	help := "see `" + strings.TrimSpace("kube-cred help "+topic) + "`"
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		name := unknown.GetSpecifiedName()
		if group, _, _ := strings.Cut(unknown.GetSpecifiedShortnames(), "="); group != "" {
			return fault.New(fault.Usage, "unknown flag: -"+name, suggest.Hint(group, FlagNames(flags), "--", help))
		}
		return fault.New(fault.Usage, "unknown flag: --"+suggest.Word(name), suggest.Hint(name, FlagNames(flags), "--", help))
	}
	if empty, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		_, usage := pflag.UnquoteUsage(empty.GetFlag())
		return fault.New(fault.Usage, "--"+empty.GetFlag().Name+" needs a value", "follow it with "+usage)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return invalidValue(invalid.GetFlag(), "--"+invalid.GetFlag().Name)
	}
	return fault.New(fault.Usage, "a flag is malformed", help)
}
