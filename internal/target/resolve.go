package target

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// ConfigVariable names the config file, or lists several as KUBECONFIG does.
const ConfigVariable = "KUBE_CRED_CONFIG"

// ConfigPaths returns the config files that the caller uses, given --config.
func ConfigPaths(c *caller.Caller, flag string) []string {
	if flag != "" {
		return []string{c.Path(flag)}
	}
	if paths := listedConfigs(c); len(paths) > 0 {
		return paths
	}
	return []string{filepath.Join(c.ConfigDir(), "config.yaml")}
}

// ConfigValue returns the caller's [ConfigVariable] as it would serve in any directory.
func ConfigValue(c *caller.Caller) string {
	return strings.Join(listedConfigs(c), string(filepath.ListSeparator))
}

func listedConfigs(c *caller.Caller) (paths []string) {
	value := c.Getenv(ConfigVariable)
	listed := filepath.SplitList(value)
	if len(listed) > 1 && c.Exists(value) { // a colon is a letter like any other in a file's name
		listed = []string{value}
	}
	for _, path := range listed {
		if path != "" {
			paths = append(paths, c.Path(path))
		}
	}
	return paths
}

// Resolver finds targets for callers. It remembers the last config that it
// parsed, so that a file of many targets is not parsed once for each.
type Resolver struct{ last atomic.Pointer[Config] }

// Load reads config files as one, in which the first to define a name wins. It
// passes over those that do not exist, unless none does.
func (r *Resolver) Load(c *caller.Caller, paths []string) (*Config, error) {
	last := cmp.Or(r.last.Load(), &Config{})
	var files []*configFile
	for i, path := range paths {
		text, err := c.ReadFile(path)
		if errors.Is(err, fs.ErrNotExist) && (len(files) > 0 || i < len(paths)-1) {
			continue
		} else if err != nil {
			return nil, fault.Wrap(fault.Usage, err, "cannot read the config file", "create it, or name another with --config or KUBE_CRED_CONFIG")
		}
		if known := slices.IndexFunc(last.files, func(f *configFile) bool { return f.path == path && bytes.Equal(f.text, text) }); known >= 0 {
			files = append(files, last.files[known])
			continue
		}
		file, err := parseFile(path, text)
		if err != nil {
			return nil, err
		}
		files = append(files, file)
	}
	if slices.Equal(files, last.files) {
		return last, nil
	}
	config := combine(files...)
	r.last.Store(config)
	return config, nil
}

// Resolve returns the target that ref means to this caller.
func (r *Resolver) Resolve(c *caller.Caller, ref Ref) (*Target, error) {
	if ref.Name == "" {
		definition, ok := LookupSource(ref.Source)
		if !ok {
			return nil, unknownSource(ref.Source)
		}
		settings, err := parseSettings(c, definition, ref.Settings)
		if err != nil {
			return nil, err
		}
		return Spec{Source: ref.Source, Settings: settings}.Build()
	}
	paths := ConfigPaths(c, ref.Config)
	config, err := r.Load(c, paths)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Usage, fmt.Sprintf("unknown target %q: there is no config file at %s", suggest.Word(ref.Name), strings.Join(paths, " or ")),
			suggest.Hint(ref.Name, SourceNames(), "the source ", "define it there, or name another file with --config or KUBE_CRED_CONFIG"))
	} else if err != nil {
		return nil, err
	}
	return config.Target(c, ref.Name, ref.Settings)
}
