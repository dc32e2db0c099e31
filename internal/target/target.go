// Package target turns a command line or a config entry into a source with its
// settings. Config keys are flag names, so both go through one flag set.
package target

import (
	"cmp"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Target is a validated source with its settings. It does not change.
type Target struct {
	// Name is empty for an inline target.
	Name   string
	Spec   Spec
	Source sources.Source

	Endpoint  EndpointSettings
	Refresh   time.Duration
	Watch     []string
	IgnoreEnv []string
	Gateway   api.GatewaySettings
	Sharing   Sharing
}

// Spec is a target as plain data, with absolute paths. [Spec.Build] gives the
// same target in any process.
type Spec struct {
	Source   string
	Settings []Setting
	// PerUID and UID are set by [Target.ForUID].
	PerUID bool
	UID    uint32
}

// Setting is one use of a flag or config key. A list has one for each item.
type Setting struct {
	Name  string
	Value string

	// typed is the value before a path was made absolute.
	typed string
	// flag is nil once the setting has been to a worker.
	flag *pflag.Flag
	// at is the config file and line, if it came from one.
	at string
}

// commonFlags binds the settings that every source has.
func (t *Target) commonFlags(flags *pflag.FlagSet) {
	t.Endpoint.flags(flags)
	flags.DurationVar(&t.Refresh, "refresh", 5*time.Minute, "how often to read again a stored secret, or anything with no expiry of its own")
	flags.StringArrayVar(&t.Watch, "watch", nil, "fetch again when this `file` changes; may be repeated")
	sources.Annotate(flags, "watch", sources.AnnotationPath)
	flags.StringArrayVar(&t.IgnoreEnv, "ignore-env", nil, "keep this variable from helper programs and the cache key; the `name` may end in * and be repeated")
	GatewayFlags(flags, &t.Gateway)
}

// newTarget returns a target with default settings, and the flags that set them.
func newTarget(definition sources.Definition) (*Target, *pflag.FlagSet) {
	t := &Target{Spec: Spec{Source: definition.Name}, Source: definition.New()}
	flags := NewFlagSet()
	t.Source.Flags(flags)
	t.commonFlags(flags)
	return t, flags
}

// NewFlagSet returns a flag set that prints nothing and keeps its order.
func NewFlagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	return flags
}

// SourceFlags returns the settings that are a source's own, for display.
func SourceFlags(definition sources.Definition) *pflag.FlagSet {
	flags := NewFlagSet()
	definition.New().Flags(flags)
	return flags
}

// CommonFlags returns the settings that every source has, for display.
func CommonFlags() *pflag.FlagSet {
	flags := NewFlagSet()
	new(Target).commonFlags(flags)
	return flags
}

// Label names the target for a person: by its name, or else by its source and
// the setting that best tells it from others.
func (t *Target) Label() string {
	if t.Name != "" {
		return t.Name
	}
	for _, setting := range t.Spec.Settings {
		if flag := setting.flag; flag != nil && sources.Annotated(flag, sources.AnnotationLabel) {
			value := cmp.Or(setting.typed, setting.Value)
			if sources.Annotated(flag, sources.AnnotationPath) || sources.Annotated(flag, sources.AnnotationCommand) {
				value = filepath.Base(value)
			}
			return t.Spec.Source + " " + value
		}
	}
	return t.Spec.Source
}

// GatewayFlags binds the gateway's settings.
func GatewayFlags(flags *pflag.FlagSet, g *api.GatewaySettings) {
	flags.StringVar(&g.KubernetesVersion, "kubernetes-version", "", "the `version` of Kubernetes to plan against before the cluster exists, such as 1.34")
	sources.PathVar(flags, &g.Schema, "schema", "a `file` from kube-cred schema, to plan against before the cluster exists")
	flags.StringArrayVar(&g.CRDs, "crds", nil, "a file, directory or Helm chart of CRDs to plan against before they exist; this `path` may be repeated")
	flags.StringArrayVar(&g.ChartValues, "crds-values", nil, "a values `file` for the charts in --crds, or FILE@CHART for one of them; may be repeated")
	flags.StringArrayVar(&g.ChartSet, "crds-set", nil, "a `KEY=VALUE` for the charts in --crds, or KEY=VALUE@CHART for one of them; may be repeated")
	sources.Mark(flags, sources.AnnotationPath, "crds", "crds-values")
	sources.Mark(flags, sources.AnnotationNotForExec, "kubernetes-version", "schema", "crds", "crds-values", "crds-set")
}
