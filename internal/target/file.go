package target

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

const keySource = "source"

// configFile works on YAML nodes, which keep their line and their text as typed:
// 1.30 is not 1.3, and an account number keeps its leading zeros.
type configFile struct {
	path    string
	text    []byte
	names   []string
	targets map[string]member
}

func parseFile(path string, text []byte) (*configFile, error) {
	c := &configFile{path: path, text: text, targets: map[string]member{}}
	if err := textfile.CheckYAMLSize(text); err != nil {
		return nil, located(path, fault.New(fault.Usage, err.Error(), "remove what is not needed, and write a run of uids as a range, like 2000-2999"))
	}
	document, second, err := textfile.ParseYAML(text)
	if err != nil {
		return nil, c.syntaxError(err)
	}
	if second != nil {
		return nil, c.errorAt(second, "a second YAML document starts here", "keep every target under one `targets:`")
	}
	if len(document.Content) == 0 {
		return c, nil
	}
	top, err := c.members(document.Content[0], "the file", "start it with `targets:`")
	if err != nil {
		return nil, err
	}
	for _, m := range top {
		switch key := m.key.Value; {
		case key == "targets":
			if err := c.addTargets(m.value); err != nil {
				return nil, err
			}
		case !strings.HasPrefix(key, "x-"): // x- keys hold anchors
			return nil, c.errorAt(m.key, fmt.Sprintf("unknown key %q", suggest.Word(key)), suggest.Hint(key, []string{"targets"}, "", "indent each target under `targets:`"))
		}
	}
	return c, nil
}

func (c *configFile) syntaxError(err error) error {
	at := c.path
	if line := textfile.YAMLErrorLine(err); line > 0 {
		at += ":" + strconv.Itoa(line)
	}
	return located(at, fault.New(fault.Usage, strings.TrimSuffix("not valid YAML: "+textfile.YAMLSyntaxError(err), ": "), textfile.YAMLHint(err)))
}

func (c *configFile) addTargets(node *yaml.Node) error {
	targets, err := c.members(node, "targets", "write each target as `NAME:`, with its settings indented below")
	if err != nil {
		return err
	}
	for _, m := range targets {
		name := norm.NFC.String(m.key.Value) // an accent can be saved in two ways
		if name == "" || name[0] == '-' || strings.ContainsFunc(name, func(r rune) bool { return r < ' ' }) {
			return c.errorAt(m.key, "a target's name is empty, starts with a dash or holds a control character", "rename it")
		}
		c.names, c.targets[name] = append(c.names, name), m
	}
	return nil
}

func (c *configFile) target(who *caller.Caller, name string, added []string) (*Target, error) {
	entry := c.targets[name]
	members, err := c.members(entry.value, fmt.Sprintf("target %q", name), "indent its settings below it, starting with `source:`")
	if err != nil {
		return nil, err
	}
	sourceAt := slices.IndexFunc(members, func(m member) bool { return m.key.Value == keySource })
	if sourceAt < 0 {
		return nil, c.errorAt(entry.key, fmt.Sprintf("target %q has no source", name), "add `source:` with one of "+strings.Join(SourceNames(), ", "))
	}
	source := members[sourceAt].value
	definition, ok := LookupSource(source.Value)
	if !ok {
		return nil, located(c.at(source), unknownSource(source.Value))
	}
	overrides, err := parseSettings(who, definition, added)
	if err != nil {
		return nil, err
	}
	_, flags := newTarget(definition)
	spec := Spec{Source: definition.Name}
	for _, m := range members {
		key := m.key.Value
		if key == keySource || slices.Contains(sharingKeys, key) || slices.ContainsFunc(overrides, func(s Setting) bool { return s.Name == key }) {
			continue
		}
		settings, err := c.settings(who, m, definition, flags)
		if err != nil {
			return nil, err
		}
		spec.Settings = append(spec.Settings, settings...)
	}
	spec.Settings = append(spec.Settings, overrides...)
	t, err := spec.build(c.at(entry.key))
	if err != nil {
		return nil, err
	}
	t.Name = name
	if t.Sharing, err = c.sharing(t, members); err != nil {
		return nil, err
	}
	return t, nil
}

func (c *configFile) settings(who *caller.Caller, m member, definition sources.Definition, flags *pflag.FlagSet) ([]Setting, error) {
	key := m.key.Value
	flag := flags.Lookup(key)
	if flag == nil {
		return nil, c.errorAt(m.key, fmt.Sprintf("unknown key %q for source %s", suggest.Word(key), definition.Name),
			suggest.Hint(key, append(FlagNames(flags), sharingKeys...), "", "`kube-cred help "+definition.Name+"` lists the keys, as flags"))
	}
	if sources.Annotated(flag, sources.AnnotationCommand) && m.value.Kind != yaml.SequenceNode {
		return nil, c.errorAt(m.key, key+" must be a list", "write it like [kubelogin, get-token]; no shell splits it")
	}
	values, err := c.scalars(m, IsList(flag))
	var settings []Setting
	for i, value := range values {
		setting := newSetting(who, filepath.Dir(c.path), flag, value.Value, i == 0)
		setting.at = c.at(value)
		settings = append(settings, setting)
	}
	return settings, err
}
