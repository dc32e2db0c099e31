package target

import (
	"fmt"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// Config is the named targets of one or more files. A target is checked when it
// is asked for, so a mistake in one does not stop the others.
type Config struct {
	// Path names the files, for a person.
	Path      string
	files     []*configFile
	names     []string
	definedIn map[string]*configFile
}

// ParseConfig reads the text of the file at path.
func ParseConfig(path string, text []byte) (*Config, error) {
	file, err := parseFile(path, text)
	if err != nil {
		return nil, err
	}
	return combine(file), nil
}

func combine(files ...*configFile) *Config {
	c := &Config{files: files, definedIn: map[string]*configFile{}}
	var paths []string
	for _, file := range files {
		paths = append(paths, file.path)
		for _, name := range file.names {
			if c.definedIn[name] == nil {
				c.names, c.definedIn[name] = append(c.names, name), file
			}
		}
	}
	c.Path = strings.Join(paths, " and ")
	return c
}

// Names returns the targets' names in the files' order.
func (c *Config) Names() []string { return c.names }

// Target returns a named target. Flags in added replace its own settings.
func (c *Config) Target(who *caller.Caller, name string, added []string) (*Target, error) {
	if file := c.definedIn[name]; file != nil {
		return file.target(who, name, added)
	}
	return nil, UnknownTarget(name, c.names, c.Path)
}

// maxTargets is what a cache can hold.
const maxTargets = 4096

// All returns every target, for a sidecar, which takes a whole config or none of it.
func (c *Config) All(who *caller.Caller) ([]*Target, error) {
	switch {
	case len(c.names) == 0:
		return nil, fault.New(fault.Usage, c.Path+" has no targets", "define at least one under `targets:`")
	case len(c.names) > maxTargets:
		return nil, fault.New(fault.Usage, fmt.Sprintf("%s has more than the limit of %d targets", c.Path, maxTargets), "share them out among several sidecars")
	}
	var all []*Target
	values := 0
	for _, name := range c.names {
		t, err := c.Target(who, name, nil)
		if err != nil {
			return nil, err
		}
		if values += len(t.Spec.Settings) + len(t.Sharing.UIDs) + len(t.Sharing.GIDs) + len(t.Sharing.Answers); values > textfile.MaxYAMLEntries {
			return nil, fault.New(fault.Usage, fmt.Sprintf("%s has more than the limit of %d values once its aliases are followed", c.Path, textfile.MaxYAMLEntries), "shorten the lists that its targets share")
		}
		all = append(all, t)
	}
	return all, nil
}

// UnknownTarget is the error for a name that is not among those known in place.
func UnknownTarget(name string, known []string, place string) error {
	hint := "define it under `targets:`"
	if len(known) > 0 && len(known) <= 10 {
		hint = "the targets are " + strings.Join(known, ", ")
	}
	return fault.New(fault.Usage, fmt.Sprintf("unknown target %q in %s", suggest.Word(name), place), suggest.Hint(name, known, "", hint))
}
