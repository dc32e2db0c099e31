package cli

import (
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

// portableEntries returns kubeconfig entries that name nothing of this machine
// beyond what the user typed.
func (s *session) portableEntries(args []string) ([]kubeconfig.Entry, error) {
	return s.entries(args, false)
}

// entries returns a kubeconfig entry for each target. forMachine makes them work
// from any shell and directory of this machine, and nowhere else.
func (s *session) entries(args []string, forMachine bool) ([]kubeconfig.Entry, error) {
	targets, err := s.describe(args)
	if err == nil && !forMachine {
		err = s.refuseSecrets()
	}
	if err != nil {
		return nil, err
	}
	var entries []kubeconfig.Entry
	for _, t := range targets {
		endpoint, err := withLoginPrompt(s, t.ref, func() (kube.Endpoint, error) { return s.client.Endpoint(t.args) })
		if err != nil {
			return nil, err
		}
		entry, err := s.entry(t, endpoint, forMachine)
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

func (s *session) entry(t describedTarget, endpoint kube.Endpoint, forMachine bool) (kubeconfig.Entry, error) {
	record, err := s.record(t, endpoint, forMachine)
	if err != nil {
		return kubeconfig.Entry{}, err
	}
	config := s.config
	if !forMachine {
		s.noteRelativePaths(t)
	} else if !strings.HasPrefix(config, "~") {
		config = absolutePath(config)
	}
	entry := kubeconfig.Entry{
		Name: t.contextName(), Endpoint: endpoint, Command: kubeconfig.Command, Args: t.withConfig(record.Args, config), Env: slices.Clone(s.contextEnv()),
		NamespaceIsChosen: t.Namespace != "", Exact: record.Exact,
	}
	for _, pin := range record.Variables {
		switch {
		case slices.ContainsFunc(entry.Env, func(v kubeconfig.Variable) bool { return v.Name == pin.Variable }):
		case pin.Value == "":
			entry.Unset = append(entry.Unset, pin.Variable)
		default:
			entry.Env = append(entry.Env, kubeconfig.Variable{Name: pin.Variable, Value: pin.Value})
		}
	}
	longer := []string{entry.Name}
	for _, qualifier := range record.Qualifiers {
		if qualifier != "" {
			longer = append(longer, qualifier)
			entry.OtherNames = append(entry.OtherNames, strings.Join(longer, "-"))
		}
	}
	for _, pin := range record.Omitted {
		s.stderr.note("to hold the target %s to this cluster, add `%s: %s` to it", t.Name, pin.Flag, pin.Value)
	}
	if record.Note != "" {
		s.stderr.noteOnce(record.Note)
	}
	return entry, checkText(entry)
}

// record pins nothing for a sidecar, whose targets do not depend on this shell.
func (s *session) record(t describedTarget, endpoint kube.Endpoint, forMachine bool) (target.Record, error) {
	if s.usesSidecar() {
		return target.Record{Args: t.ExecArgs, Exact: true}, nil
	}
	c := s.client.Caller()
	resolved, err := new(target.Resolver).Resolve(c, t.ref)
	if err != nil {
		return target.Record{}, err
	}
	record := resolved.Record(c, endpoint, forMachine)
	if forMachine && t.Name != "" && s.config == "" {
		record.Variables = append(record.Variables, sources.Pin{Variable: target.ConfigVariable, Value: target.ConfigValue(c)})
	}
	return record, nil
}

func (s *session) usesSidecar() bool {
	if !s.client.Daemon.Managed || plugin.NoDaemon() {
		return false
	}
	daemon, _ := s.client.Control(api.OpPing)
	return daemon.Sidecar
}

func (s *session) noteRelativePaths(t describedTarget) {
	absolute := t.withConfig(t.AbsoluteArgs, absolutePath(s.config))
	for i, typed := range t.withConfig(t.ExecArgs, s.config) {
		if i < len(absolute) && typed != absolute[i] && !strings.HasPrefix(typed, "~") {
			s.stderr.note("%s is kept as typed, so it starts from wherever kubectl or Terraform runs", typed)
		}
	}
}
