// Package exec caches the answers of any other exec credential plugin.
package exec

import (
	"context"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Definition describes the source.
func Definition() sources.Definition {
	return sources.Definition{
		Name:    "exec",
		Summary: "Any other credential plugin, with its answers cached",
		Examples: []string{
			"kube-cred exec -- tsh kube credentials --kube-cluster prod",
			"kube-cred exec --watch ~/.tsh/current-profile -- tsh kube credentials",
		},
		New: func() sources.Source { return &source{} },
	}
}

type source struct{ command []string }

func (s *source) Flags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&s.command, "command", nil, "the plugin and its arguments, written after -- on a command line")
	sources.Annotate(flags, "command", sources.AnnotationCommand)
	sources.Mark(flags, sources.AnnotationLabel, "command")
}

func (s *source) Validate() error {
	if len(s.command) == 0 || s.command[0] == "" {
		return fault.New(fault.Usage, "exec needs a command", "put it after --, or in the config key `command` as a list")
	}
	return nil
}

func (s *source) Identify(c *caller.Caller) (sources.Identity, error) {
	command, err := s.Command(c)
	if err != nil {
		return sources.Identity{}, err
	}
	identity := sources.Identity{Origin: command[0]}
	identity.Supplied = sources.Supplied{What: "any login that " + filepath.Base(command[0]) + " keeps", HowToEnd: "log out of that program"}
	identity.Issue.Add("exec")
	identity.Issue.Add(command...)
	identity.Issue.AddHelper(c)
	return identity, nil
}

func (s *source) Command(c *caller.Caller) ([]string, error) {
	path, ok := c.LookPath(s.command[0])
	if !ok {
		return nil, caller.MissingProgram(s.command[0])
	}
	return append([]string{path}, s.command[1:]...), nil
}

// Issue serves a sidecar, which has no caller's foreground to run in.
func (s *source) Issue(ctx context.Context, c *caller.Caller, _ sources.Login) (kube.Credential, error) {
	request := execcred.Variable + "=" + execcred.Request{APIVersion: execcred.V1beta1}.String()
	output, err := c.RunHelper(ctx, s.command, []string{request}, "run it by hand as the daemon's user to see why")
	if err != nil {
		return kube.Credential{}, err
	}
	return execcred.ParseAnswer(filepath.Base(s.command[0]), output)
}
