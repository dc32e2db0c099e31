package target

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// Build validates the settings and returns their target.
func (s Spec) Build() (*Target, error) { return s.build("") }

// build is Build for a target defined at a place in a config file, if at is set.
func (s Spec) build(at string) (*Target, error) {
	definition, ok := LookupSource(s.Source)
	if !ok {
		return nil, located(at, unknownSource(s.Source))
	}
	t, flags := newTarget(definition)
	t.Spec = s
	for _, setting := range s.Settings {
		if err := setting.apply(flags); err != nil {
			return nil, located(setting.at, err)
		}
	}
	var missing *pflag.Flag
	flags.VisitAll(func(flag *pflag.Flag) {
		if missing == nil && sources.Annotated(flag, sources.AnnotationRequired) && flag.Value.String() == "" {
			missing = flag
		}
	})
	if missing != nil {
		_, usage := pflag.UnquoteUsage(missing)
		return nil, located(at, fault.New(fault.Usage, s.Source+" needs "+spelled(missing.Name, at), "set it to "+usage))
	}
	if err := t.validate(); err != nil {
		return nil, located(at, err)
	}
	if s.PerUID {
		return t.ForUID(s.UID)
	}
	return t, nil
}

func (t *Target) validate() error {
	if t.Refresh < time.Second {
		return fault.New(fault.Usage, "refresh is under a second", "set it to 1s or more")
	}
	if t.Gateway.KubernetesVersion != "" && t.Gateway.Schema != "" {
		return fault.New(fault.Usage, "kubernetes-version and schema are both set", "keep one: each pins the gateway's schema")
	}
	if err := t.Endpoint.validate(); err != nil {
		return err
	}
	return t.Source.Validate()
}

// apply sets the flag. Its errors leave out the value, which may be a secret.
func (s Setting) apply(flags *pflag.FlagSet) error {
	flag, name := flags.Lookup(s.Name), spelled(s.Name, s.at)
	if flag == nil {
		return fault.New(fault.Usage, "unknown setting "+name, "install kube-cred and kube-credd from one release")
	}
	if strings.ContainsRune(s.Value, 0) {
		return fault.New(fault.Usage, name+" holds a NUL character", "remove it")
	}
	if choices := flag.Annotations[sources.AnnotationChoices]; len(choices) > 0 && !slices.Contains(choices, s.Value) {
		return fault.New(fault.Usage, name+" must be one of "+strings.Join(choices, ", "), suggest.Hint(s.Value, choices, "", "choose one of those"))
	}
	if flags.Set(s.Name, s.Value) != nil {
		return invalidValue(flag, name)
	}
	return nil
}

func invalidValue(flag *pflag.Flag, name string) error {
	switch kind := flag.Value.Type(); kind {
	case "duration":
		return fault.New(fault.Usage, name+" is not a duration", "give it a unit, like 90s, 10m or 1h30m")
	case "bool":
		return fault.New(fault.Usage, name+" is neither true nor false", "write one of those")
	default:
		_, usage := pflag.UnquoteUsage(flag)
		return fault.New(fault.Usage, name+" is not a valid "+kind, "set it to "+usage)
	}
}

// newSetting makes a path absolute, from base or else the caller's directory.
func newSetting(c *caller.Caller, base string, flag *pflag.Flag, value string, first bool) Setting {
	setting := Setting{Name: flag.Name, Value: value, typed: value, flag: flag}
	isProgram := first && sources.Annotated(flag, sources.AnnotationCommand) && caller.IsProgramPath(value)
	if isProgram || sources.Annotated(flag, sources.AnnotationPath) {
		setting.Value = c.PathFrom(base, value)
	}
	return setting
}

// spelled writes a setting's name as the user did: as a key or as a flag.
func spelled(name, at string) string {
	if at != "" {
		return name
	}
	return "--" + name
}

func located(at string, err error) error {
	if at == "" {
		return err
	}
	return fmt.Errorf("%s: %w", at, err)
}

func unknownSource(name string) *fault.Error {
	names := SourceNames()
	return fault.New(fault.Usage, fmt.Sprintf("unknown source %q", suggest.Word(name)), suggest.Hint(name, names, "", "the sources are "+strings.Join(names, ", ")))
}

// FlagNames returns the names of the flags that help shows.
func FlagNames(flags *pflag.FlagSet) []string {
	var names []string
	flags.VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	return names
}

// IsList reports whether the flag may be given more than once.
func IsList(flag *pflag.Flag) bool {
	_, ok := flag.Value.(pflag.SliceValue)
	return ok
}
