package eks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// The AWS CLI's flags. Only these may be abbreviated, so that no flag of ours
// makes a command line that works today ambiguous.
var (
	honouredFlags   = []string{"cluster-name", "cluster-id", "role-arn", "region", "profile", "output", "query", "ca-bundle"}
	ignoredFlags    = []string{"endpoint-url", "color", "cli-read-timeout", "cli-connect-timeout", "cli-binary-format", "cli-error-format"}
	ignoredSwitches = []string{"debug", "no-cli-pager", "no-paginate", "no-verify-ssl", "no-sign-request", "cli-auto-prompt", "no-cli-auto-prompt"}
)

// IgnoredCLIFlags returns those of the AWS CLI's flags that the source accepts and passes over.
func IgnoredCLIFlags() []string { return slices.Concat(ignoredFlags, ignoredSwitches) }

// CLIFlag returns the flag that the AWS CLI takes a word for, or nil if it is
// unknown or ambiguous.
func CLIFlag(written string) *pflag.Flag {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	new(source).Flags(flags)
	name, _ := spellOut(strings.TrimPrefix(written, "--"), flags)
	return flags.Lookup(name)
}

func defineIgnoredFlags(fs *pflag.FlagSet) {
	const usage = "ignored; accepted from command lines written for the AWS CLI"
	for _, name := range ignoredFlags {
		fs.String(name, "", usage)
		fs.Lookup(name).Hidden = true
	}
	for _, name := range ignoredSwitches {
		fs.Bool(name, false, usage)
		fs.Lookup(name).Hidden = true
	}
}

// Translate drops the word get-token and spells out abbreviated flags.
func (s *source) Translate(args []string, fs *pflag.FlagSet) ([]string, error) {
	var plain []string
	for i := 0; i < len(args); i++ {
		arg := args[i]
		switch {
		case arg == "--":
			return append(plain, args[i:]...), nil
		case arg == "get-token":
			continue
		case !strings.HasPrefix(arg, "--"):
			plain = append(plain, arg)
			continue
		}
		written, _, hasValue := strings.Cut(arg[2:], "=")
		name, err := spellOut(written, fs)
		if err != nil {
			return nil, err
		}
		plain = append(plain, "--"+name+arg[2+len(written):])
		if flag := fs.Lookup(name); flag != nil && flag.NoOptDefVal == "" && !hasValue && i+1 < len(args) {
			i++
			plain = append(plain, args[i])
		}
	}
	return plain, nil
}

// spellOut leaves an unknown name for the parser to report.
func spellOut(written string, fs *pflag.FlagSet) (string, error) {
	matches := slices.DeleteFunc(slices.Concat(honouredFlags, ignoredFlags, ignoredSwitches), func(name string) bool {
		return !strings.HasPrefix(name, written)
	})
	switch {
	case fs.Lookup(written) != nil || len(matches) == 0 || written == "":
		return written, nil
	case len(matches) == 1:
		return matches[0], nil
	default:
		return "", fault.New(fault.Usage, fmt.Sprintf("the flag --%s is ambiguous", written), "write one of --"+strings.Join(matches, ", --"))
	}
}

// findName finds the word eks after the AWS CLI's global flags.
func findName(args []string) int {
	for i := 1; i < len(args); i++ {
		namesProfile := len(args[i-1]) > 2 && strings.HasPrefix("--profile", args[i-1]) //nolint:gocritic // the AWS CLI takes any prefix of a flag
		if args[i] == "eks" && !namesProfile {
			return i
		}
	}
	return -1
}
