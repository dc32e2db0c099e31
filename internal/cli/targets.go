package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/target"
)

// contextFlag names a context of kubectl's.
const contextFlag = "kube-context"

// refs reads TARGET…: one inline target, or names followed by flags for each.
func (s *session) refs(args []string) ([]target.Ref, error) {
	if target.SourceIndex(args) >= 0 {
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
	if len(refs) == 0 {
		return nil, fault.New(fault.Usage, "no target is named", "start with a name from the config file, or with a source and its flags")
	}
	return refs, nil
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

// described is a target as the daemon resolved it.
type described struct {
	api.Description
	// args name it to the daemon.
	args []string
}

func (s *session) describe(args []string) ([]described, error) {
	refs, err := s.refs(args)
	if err != nil {
		return nil, err
	}
	targets := make([]described, len(refs))
	for i, ref := range refs {
		targets[i].args = ref.Args()
		if targets[i].Description, err = s.client.Describe(targets[i].args); err != nil {
			return nil, err
		}
	}
	return targets, nil
}

// contextName is the target's name, or else its label as one word.
func (t described) contextName() string {
	if t.Name != "" {
		return t.Name
	}
	return strings.NewReplacer(" ", "-", "/", "-").Replace(t.Label)
}

// withConfig adds --config to a named target's exec arguments.
func (t described) withConfig(execArgs []string, config string) []string {
	if t.Name == "" || config == "" {
		return execArgs
	}
	return slices.Insert(slices.Clone(execArgs), 2, "--config", config)
}

// portableEntries returns kubeconfig entries that name nothing of this machine
// beyond what the user typed.
func (s *session) portableEntries(args []string) ([]kubeconfig.Entry, error) {
	targets, err := s.describe(args)
	if err != nil {
		return nil, err
	}
	var entries []kubeconfig.Entry
	for _, t := range targets {
		endpoint, err := s.client.Endpoint(t.args)
		if err != nil {
			return nil, err
		}
		entry := kubeconfig.Entry{Name: t.contextName(), Endpoint: endpoint, Command: kubeconfig.Command, Args: t.withConfig(t.ExecArgs, s.config)}
		entry.NamespaceIsChosen, entry.Exact = t.Namespace != "", t.Name != ""
		absolute := t.withConfig(t.AbsoluteArgs, absolutePath(s.config))
		for i, typed := range entry.Args {
			if i < len(absolute) && typed != absolute[i] && !strings.HasPrefix(typed, "~") {
				s.stderr.note("%s is kept as typed, so it starts from wherever kubectl or Terraform runs", typed)
			}
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
