// Package cli holds every command but the credential call itself. It is linked
// into kube-credd, which the plugin becomes in order to run one.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api/client"
	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

type command struct {
	name, operands, summary string
	// about follows the summary in the command's own help.
	about    string
	examples []string
	// takesTarget says that unknown flags are a target's settings.
	takesTarget bool
	// takesCurrentContext says that with no target, it uses kubectl's.
	takesCurrentContext bool
	// sourceFlags is for a command whose first operand is a source. It returns the
	// flags that the command has for that source, which it parses itself.
	sourceFlags func(sources.Definition) *pflag.FlagSet
	// readsCacheFile lets it see the cache while no daemon runs.
	readsCacheFile bool
	// words complete the first operand.
	words []string
	// define binds the command's flags and returns what runs it.
	define func(flags *pflag.FlagSet) action
	// ownFailure, if set, is the status of every error.
	ownFailure int
}

type action func(s *session, args []string) error

func withoutFlags(run action) func(*pflag.FlagSet) action {
	return func(*pflag.FlagSet) action { return run }
}

// commandGroup is the commands for one task.
type commandGroup struct {
	title    string
	commands []command
}

// commandGroups has the everyday ones first.
func commandGroups() []commandGroup {
	return []commandGroup{
		{"Switch to kube-cred", []command{migrateCommand(), adoptCommand(), clustersCommand()}},
		{"Log in and check", []command{loginCommand(), logoutCommand(), doctorCommand(), statusCommand(), targetsCommand(), forgetCommand()}},
		{"Use a target", []command{runCommand(), kubeconfigCommand(), terraformCommand(), getCommand()}},
		{"Set up and maintain", []command{gatewayCommand(), schemaCommand(), daemonCommand(), installCommand(), completionCommand(), versionCommand(), helpCommand()}},
	}
}

func commands() (all []command) {
	for _, group := range commandGroups() {
		all = append(all, group.commands...)
	}
	return all
}

func lookupCommand(name string) (command, bool) {
	all := commands()
	if i := slices.IndexFunc(all, func(c command) bool { return c.name == name }); i >= 0 {
		return all[i], true
	}
	return command{}, false
}

func commandNames() (names []string) {
	for _, c := range commands() {
		names = append(names, c.name)
	}
	return names
}

// session is one run of a command.
type session struct {
	ctx            context.Context
	stdin          *os.File
	typed          *lineReader
	stdout, stderr *output
	client         client.Client
	// config is the value of --config.
	config string
	choice contextChoice
	// context is set once the session acts for one.
	context *kubeconfig.Context
}

// Run runs the command that args name.
func Run(ctx context.Context, args []string, stdin, stdout, stderr *os.File) error {
	s := &session{ctx: ctx, stdin: stdin, typed: newLineReader(stdin), stdout: newOutput(stdout), stderr: newOutput(stderr)}
	if len(args) > 0 && args[0] == completeArg {
		return complete(s, args[1:])
	}
	var wantsHelp bool
	args, err := target.TakeFlags(args, s.globalFlags(&wantsHelp))
	switch {
	case err != nil:
		return err
	case len(args) == 0:
		return help(s, nil)
	case args[0] == "--version":
		args = []string{"version"}
	}
	c, isCommand := lookupCommand(args[0])
	source := target.SourceIndex(args)
	switch {
	case wantsHelp:
		return help(s, []string{args[max(source, 0)]})
	case isCommand && c.name != "get":
		args = args[1:]
	case isCommand || source >= 0 || strings.HasPrefix(args[0], "-"):
		c = getCommand()
	default:
		return s.unknownCommand(args[0])
	}
	if err = errors.Join(s.run(c, args), s.stdout.err); err != nil && c.ownFailure != 0 {
		if _, hasStatus := errors.AsType[*exitStatus](err); !hasStatus {
			return &exitStatus{c.ownFailure, err}
		}
	}
	return err
}

// globalFlags may stand anywhere on a command line.
func (s *session) globalFlags(wantsHelp *bool) *pflag.FlagSet {
	flags := target.NewFlagSet()
	flags.StringVar(&s.config, "config", "", "")
	flags.BoolVarP(wantsHelp, "help", "h", false, "")
	return flags
}

func (s *session) run(c command, args []string) (err error) {
	flags := target.NewFlagSet()
	run := c.define(flags)
	s.choice = defineContextFlag(c, flags)
	if c.takesTarget || c.sourceFlags != nil {
		args, err = target.TakeFlags(args, flags)
	} else {
		err = target.FlagError(flags.Parse(args), flags, c.name)
		args = flags.Args()
	}
	if err != nil {
		return err
	}
	var inProcess agent.InProcess
	defer inProcess.Close()
	if s.client, err = client.New(&inProcess); err != nil {
		return err
	}
	if c.readsCacheFile && !plugin.NoDaemon() {
		inProcess.CachePath = agent.CachePath(ipc.PersonalSocket())
	}
	return s.withContextHint(withOwnFlagHint(s.withKubeconfigHint(run(s, args)), args, flags), args)
}

// withOwnFlagHint catches a misspelt flag of the command, which the target's
// parser has refused without knowing those.
func withOwnFlagHint(err error, args []string, flags *pflag.FlagSet) error {
	if !fault.Is(err, fault.Usage) {
		return err
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if meant, ok := suggest.Closest(strings.TrimPrefix(name, "--"), target.FlagNames(flags)); ok && err.Error() == "unknown flag: "+name {
			return fault.New(fault.Usage, err.Error(), "did you mean --"+meant+"?")
		}
	}
	return err
}

func (s *session) unknownCommand(word string) error {
	hint := suggest.Hint(word, slices.Concat(commandNames(), target.SourceNames()), "", "see `kube-cred help`")
	if word == "whoami" {
		hint = whoamiHint
	}
	if slices.Contains(s.targetNames(), word) {
		hint = "did you mean `kube-cred get " + word + "`?"
	}
	return fault.New(fault.Usage, fmt.Sprintf("unknown command or source %q", suggest.Word(word)), hint)
}

// targetNames returns those in the config file, if there is one that parses.
func (s *session) targetNames() []string {
	c := caller.Self()
	config, err := new(target.Resolver).Load(c, target.ConfigPaths(c, s.config))
	if err != nil {
		return nil
	}
	return config.Names()
}

// exitStatus is an error with a status of its own. Without err, it is silent.
type exitStatus struct {
	status int
	err    error
}

func (e *exitStatus) Error() string {
	if e.err == nil {
		return fmt.Sprintf("exit status %d", e.status)
	}
	return e.err.Error()
}

func (e *exitStatus) Unwrap() error { return e.err }

// Report prints an error, if there is one, and returns the exit status.
func Report(err error, stderr io.Writer) int {
	if err == nil {
		return 0
	}
	failure := fault.From(err)
	own, hasStatus := errors.AsType[*exitStatus](err)
	if !hasStatus || own.err != nil {
		_, _ = io.WriteString(stderr, failure.Report())
	}
	if hasStatus {
		return own.status
	}
	return int(failure.Code)
}

func usageError(message, topic string) error {
	return fault.New(fault.Usage, message, "see `kube-cred help "+topic+"`")
}
