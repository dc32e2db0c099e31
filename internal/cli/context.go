package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

const contextFlag = "kube-context"

// contextChoice is how a command line picks a context in place of a target.
type contextChoice struct {
	flag *pflag.Flag
	// current takes kubectl's current context if nothing else is named.
	current bool
}

// defineContextFlag gives --kube-context to every command that works on a
// target. An exec block, which runs `get`, would call itself with it.
func defineContextFlag(c command, flags *pflag.FlagSet) contextChoice {
	if !c.takesTarget || c.name == "get" {
		return contextChoice{}
	}
	flags.String(contextFlag, "", "in place of a target, the `name` of a kubectl context that uses kube-cred")
	return contextChoice{flags.Lookup(contextFlag), c.takesCurrentContext}
}

func (c contextChoice) isNamed() bool { return c.flag != nil && c.flag.Changed }

// enterChosenContext makes the session that of the context, if the command line
// means one. args are the words that would name a target.
func (s *session) enterChosenContext(args []string) error {
	switch {
	case s.context != nil || !s.choice.isNamed() && (!s.choice.current || len(args) > 0):
		return nil
	case len(args) > 0:
		return fault.New(fault.Usage, "--kube-context takes the place of a target and its flags", "give one or the other")
	case s.choice.isNamed() && s.choice.flag.Value.String() == "":
		return fault.New(fault.Usage, "--kube-context is empty", "follow it with a context's name")
	}
	view, err := kubeconfig.Load(kubeconfig.Files())
	if err != nil {
		return err
	}
	name := cmp.Or(s.choice.flag.Value.String(), view.Current())
	if name == "" {
		return fault.New(fault.Usage, "no target is named, and kubectl has no current context", "name a target, or a context with --kube-context; `kube-cred targets` lists both")
	}
	context, err := view.Context(name)
	if err != nil {
		return err
	}
	entered, _, err := s.inContext(context)
	if err == nil {
		*s = *entered
	}
	return err
}

// withContextHint catches a context that was given as a target, or with kubectl's flag.
func (s *session) withContextHint(err error, args []string) error {
	if s.choice.flag == nil || len(args) == 0 || !fault.Is(err, fault.Usage) {
		return err
	}
	failure := fault.From(err)
	switch {
	case strings.HasSuffix(failure.Message, " --context"):
		failure.Hint = "did you mean --" + contextFlag + "?"
	case strings.Contains(failure.Message, "unknown target") && slices.Contains(contextNames(true), args[0]):
		failure.Hint = "that is a context of kubectl's: write `" + shell.Join("--"+contextFlag, args[0]) + "`"
	default:
		return err
	}
	return failure
}

// withKubeconfigHint names the kubeconfig's keys in place of a target's flags, if
// the cluster is a context's.
func (s *session) withKubeconfigHint(err error) error {
	failure, ok := errors.AsType[*fault.Error](err)
	switch {
	case !ok || s.context == nil:
	case failure.Hint == cluster.CAHint:
		failure.Hint = "in the kubeconfig, correct its cluster's certificate-authority, or set tls-server-name if the certificate is for another name"
	case failure.Hint == cluster.ServerHint:
		failure.Hint = "in the kubeconfig, check its cluster's server"
	}
	return err
}

// inContext returns a session that acts for a context, and the context's target.
func (s *session) inContext(context *kubeconfig.Context) (*session, target.Ref, error) {
	ref, err := target.ParseRef(context.Args)
	if err != nil {
		return nil, ref, fmt.Errorf("the context %q: %w", context.Name, err)
	}
	ref.Config = cmp.Or(ref.Config, s.config)
	entered := *s
	entered.context, entered.client, entered.config = context, s.client.In(context), ref.Config
	return &entered, ref, nil
}

// contextEnv returns the variables that the session's context sets, if it has one.
func (s *session) contextEnv() []kubeconfig.Variable {
	if s.context == nil {
		return nil
	}
	return s.context.Env
}

// contextWords name the session's context on another command line.
func (s *session) contextWords() []string {
	if s.context == nil {
		return nil
	}
	return []string{"--" + contextFlag, s.context.Name}
}

func contextNames(onlyOurs bool) (names []string) {
	view, err := kubeconfig.Load(kubeconfig.Files())
	switch {
	case err != nil:
		return nil
	case !onlyOurs:
		return view.Names()
	}
	for _, context := range view.Contexts() {
		names = append(names, context.Name)
	}
	return names
}

// refuseSecrets keeps what a context may hold out of text that is to be committed.
func (s *session) refuseSecrets() error {
	if s.context == nil {
		return nil
	}
	refusal := func(name string) error {
		return fault.New(fault.Refused, fmt.Sprintf("the context %q sets %s, which may be a secret and would be written out", s.context.Name, name), "name a target instead, and set that in the environment")
	}
	for _, variable := range s.context.Env {
		if sources.NamedLikeSecret(variable.Name) && variable.Value != "" && !strings.HasPrefix(variable.Value, "/") && !filepath.IsAbs(variable.Value) {
			return refusal(variable.Name)
		}
	}
	if proxy, err := url.Parse(s.context.Endpoint.ProxyURL); err == nil {
		if _, hasPassword := proxy.User.Password(); hasPassword {
			return refusal("a proxy-url with a password")
		}
	}
	inPlugin := false // no flag of our own takes a secret
	for _, arg := range s.context.Args {
		if name, _, _ := strings.Cut(arg, "="); inPlugin && strings.HasPrefix(name, "-") && sources.NamedLikeSecret(name) {
			return refusal(name)
		}
		inPlugin = inPlugin || arg == "--"
	}
	return nil
}
