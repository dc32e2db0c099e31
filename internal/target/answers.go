package target

import (
	"fmt"
	"slices"

	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// keyAnswers lists the names and inline targets that a sidecar's target stands in for.
const keyAnswers = "answers"

// Call is a name or an inline target as a sidecar compares it. It is only parsed:
// no file that it names is read, and no program is run.
type Call struct {
	// Key is the same for calls that differ in spelling, in order, in a flag that
	// is given its default, or in the gateway's flags.
	Key string
	// Entry is how `answers` would list it. It is empty if it holds another
	// program's arguments, which may be secret.
	Entry string
	// Target has the settings of an inline one, and is nil for a name.
	Target *Target
}

// ParseCall reads what a job has asked for. A name must come with no settings.
func ParseCall(ref Ref) (Call, error) {
	if ref.Name != "" {
		call := Call{Key: "get " + ref.Name, Entry: shell.POSIX(ref.Name)}
		if _, isSource := LookupSource(ref.Name); isSource {
			call.Entry = call.Key
		}
		return call, nil
	}
	definition, _ := LookupSource(ref.Source) // ParseRef has found it
	// Paths are compared as if all callers had one home and one directory.
	settings, err := parseSettings(caller.New([]string{"HOME=/~"}, "/."), definition, ref.Settings)
	if err != nil {
		return Call{}, err
	}
	gateway := NewFlagSet()
	GatewayFlags(gateway, new(api.GatewaySettings))
	settings = slices.DeleteFunc(settings, func(s Setting) bool { return gateway.Lookup(s.Name) != nil })
	t, err := Spec{Source: ref.Source, Settings: settings}.Build()
	if err != nil {
		return Call{}, err
	}

	call := Call{Key: ref.Source, Target: t}
	_, flags := newTarget(definition)
	for _, setting := range settings {
		_ = setting.apply(flags) // as Build has
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if value := flag.Value.String(); value != flag.DefValue {
			call.Key += fmt.Sprintf(" --%s=%q", flag.Name, value)
		}
	})
	if commandFlag(flags) == nil {
		call.Entry = shell.POSIX(t.args(false, true)...)
	}
	return call, nil
}

// answers returns the key of each call in the list.
func (c *configFile) answers(m member) (keys []string, err error) {
	values, err := c.scalars(m, true)
	for _, value := range values {
		const hint = "write each entry as a name, or as a source with its flags, like \"SOURCE --flag value\""
		words, err := shlex.Split(value.Value)
		if err != nil || len(words) == 0 {
			return nil, c.errorAt(value, keyAnswers+" has an entry that is empty or has an open quote", hint)
		}
		if len(words) == 1 && SourceIndex(words) < 0 {
			words = []string{"get", words[0]}
		}
		ref, err := ParseRef(words)
		if err == nil && ref.Name != "" && len(ref.Settings) > 0 {
			return nil, c.errorAt(value, keyAnswers+" has a name with settings, which no job may add", hint)
		}
		var call Call
		if err == nil {
			call, err = ParseCall(ref)
		}
		if err != nil {
			return nil, located(c.at(value)+": "+keyAnswers, fault.From(err).Of(fault.Requested))
		}
		keys = append(keys, call.Key)
	}
	return keys, err
}
