package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// refs reads TARGET…: one inline target, or names followed by flags for each.
// For a context, it also makes the session that context's.
func (s *session) refs(args []string) ([]target.Ref, error) {
	if err := s.enterChosenContext(args); err != nil {
		return nil, err
	}
	if s.context != nil {
		_, ref, err := s.inContext(s.context)
		return []target.Ref{ref}, err
	}
	if target.SourceIndex(args) >= 0 && !s.namesOwnTarget(args[0]) {
		ref, err := target.ParseRef(args)
		ref.Config = s.config
		return []target.Ref{ref}, err
	}
	if len(args) > 0 && args[0] == "get" {
		args = args[1:]
	}
	end := slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "-") })
	if end < 0 {
		end = len(args)
	}
	var refs []target.Ref
	for i, name := range args[:end] {
		if slices.Contains(args[:i], name) {
			return nil, fault.New(fault.Usage, fmt.Sprintf("target %q is named twice", name), "name each once")
		}
		refs = append(refs, target.Ref{Name: name, Settings: args[end:], Config: s.config})
	}
	if len(refs) == 0 && len(args) > 0 {
		flag, _, _ := strings.Cut(args[0], "=")
		return nil, fault.New(fault.Usage, "no target is named before "+suggest.Word(flag), "start with a name from the config file or with a source, and put its flags after it")
	} else if len(refs) == 0 {
		return nil, fault.New(fault.Usage, "no target is named", "start with a name from the config file, or with a source and its flags")
	}
	return refs, nil
}

// namesOwnTarget reports whether a source's name was a target's before there was such a source.
func (s *session) namesOwnTarget(word string) bool {
	if source, _ := target.LookupSource(word); !source.AfterVersion1 {
		return false
	}
	c := s.client.Caller()
	config, err := new(target.Resolver).Load(c, target.ConfigPaths(c, s.config))
	return err == nil && slices.Contains(config.Names(), word) || s.usesSidecar()
}

// ref reads a single TARGET.
func (s *session) ref(args []string) (target.Ref, error) {
	refs, err := s.refs(args)
	if err != nil {
		return target.Ref{}, err
	}
	if len(refs) > 1 {
		return target.Ref{}, fault.New(fault.Usage, "this command takes one target", "run it once for each")
	}
	return refs[0], nil
}

// describedTarget is a target as the daemon resolved it.
type describedTarget struct {
	api.Description
	ref target.Ref
	// args name it to the daemon.
	args []string
	// context is the one that it was taken from, if any.
	context string
}

func (s *session) describe(args []string) ([]describedTarget, error) {
	refs, err := s.refs(args)
	if err != nil {
		return nil, err
	}
	targets := make([]describedTarget, len(refs))
	for i, ref := range refs {
		if targets[i].ref, targets[i].args = ref, ref.Args(); s.context != nil {
			targets[i].context = s.context.Name
		}
		if targets[i].Description, err = s.client.Describe(targets[i].args); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// contextName is its context's or its own name, or else its label as one word.
func (t describedTarget) contextName() string {
	return cmp.Or(t.context, t.Name, oneWord(t.Label))
}

func oneWord(name string) string { return strings.NewReplacer(" ", "-", "/", "-").Replace(name) }

// withConfig adds --config to a named target's exec arguments.
func (t describedTarget) withConfig(execArgs []string, config string) []string {
	if t.Name == "" || config == "" {
		return execArgs
	}
	return slices.Insert(slices.Clone(execArgs), 2, "--config", config)
}
