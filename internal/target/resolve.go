package target

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync/atomic"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/suggest"
)

// ConfigPath returns the config file that the caller uses, given --config.
func ConfigPath(c *caller.Caller, flag string) string {
	if flag == "" {
		flag = c.Getenv("KUBE_CRED_CONFIG")
	}
	if flag != "" {
		return c.Path(flag)
	}
	return filepath.Join(ConfigDir(c), "config.yaml")
}

// ConfigDir returns the directory of the caller's own config file.
func ConfigDir(c *caller.Caller) string {
	dir := c.Getenv("XDG_CONFIG_HOME")
	if !filepath.IsAbs(dir) { // a relative one would pick up a config from the working directory
		dir = filepath.Join(c.Home(), ".config")
	}
	return filepath.Join(dir, "kube-cred")
}

// Resolver finds targets for callers. It remembers the last config that it
// parsed, so that a file of many targets is not parsed once for each.
type Resolver struct{ last atomic.Pointer[Config] }

// Load reads a config file.
func (r *Resolver) Load(c *caller.Caller, path string) (*Config, error) {
	text, err := c.ReadFile(path)
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the config file", "create it, or name another with --config or KUBE_CRED_CONFIG")
	}
	if last := r.last.Load(); last != nil && last.Path == path && bytes.Equal(last.text, text) {
		return last, nil
	}
	config, err := ParseConfig(path, text)
	if err == nil {
		r.last.Store(config)
	}
	return config, err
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
	path := ConfigPath(c, ref.Config)
	config, err := r.Load(c, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fault.New(fault.Usage, fmt.Sprintf("unknown target %q: there is no config file at %s", suggest.Word(ref.Name), path),
			suggest.Hint(ref.Name, SourceNames(), "the source ", "define it there, or name another file with --config or KUBE_CRED_CONFIG"))
	} else if err != nil {
		return nil, err
	}
	return config.Target(c, ref.Name, ref.Settings)
}
