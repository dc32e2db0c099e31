package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/supervise"
	"github.com/kube-cred/kube-cred/internal/target"
)

// run's own failures are those of env(1): with -detailed-exitcode, Terraform
// exits 2 on success.
const (
	runFailed       = 125
	commandUnusable = 126
	commandNotFound = 127
)

func runCommand() command {
	return command{
		name: "run", operands: "TARGET… [flags] -- COMMAND…", summary: "Run a command with a temporary kubeconfig for a target",
		about: `KUBECONFIG and KUBE_CONFIG_PATH name the file, and variables that would override
it, such as KUBE_TOKEN, are removed. If the command fails, run prints the
credential errors, which Terraform hides. The exit code is the command's; run's
own failures are 125, 126 and 127.

With --gateway, the kubeconfig names a proxy on this machine that finds the
cluster when a request needs it. One apply can then create a cluster and fill
it, custom resources included.`,
		examples: []string{
			"kube-cred run prod -- terraform apply",
			"kube-cred run state workloads -- terraform plan",
			"kube-cred run eks --cluster-name demo -- kubectl get nodes",
			"kube-cred run --kube-context prod -- terraform plan",
			"kube-cred run prod --gateway --kubernetes-version 1.34 --crds crds -- terraform apply",
		},
		takesTarget: true, ownFailure: runFailed,
		define: func(flags *pflag.FlagSet) action {
			var opts runOptions
			flags.BoolVar(&opts.gateway, "gateway", false, "reach the cluster through a proxy, so that it need not exist yet")
			target.GatewayFlags(flags, &opts.settings)
			return opts.run
		},
	}
}

// runOptions are run's own, and never reach the daemon: a sidecar would refuse
// them as added settings.
type runOptions struct {
	gateway  bool
	settings api.GatewaySettings
}

func (o *runOptions) validate() error {
	if given := o.settings; !o.gateway && (given.KubernetesVersion != "" || given.Schema != "" || len(given.CRDs)+len(given.ChartValues)+len(given.ChartSet) > 0) {
		return fault.New(fault.Usage, "--kubernetes-version, --schema and --crds are settings of the gateway", "add --gateway")
	}
	return gateway.CheckSettings(o.settings)
}

func (o *runOptions) run(s *session, args []string) error {
	args, commandLine, err := splitAtCommand(args)
	if err != nil {
		return err
	}
	if err := o.validate(); err != nil {
		return err
	}
	targets, err := s.describe(args)
	if err != nil {
		return err
	}
	// Before the fetch, so that a helper is keyed on what the command will have.
	if err := clearOverrides(targets); err != nil {
		return err
	}
	var status int
	if o.gateway {
		status, err = s.runThroughGateways(targets, o.settings, commandLine)
	} else {
		status, err = s.runDirect(targets, commandLine)
	}
	if err != nil || status == 0 {
		return err
	}
	return &exitStatus{status: status}
}

// runDirect runs the command with a kubeconfig that names the clusters themselves.
func (s *session) runDirect(targets []describedTarget, commandLine []string) (status int, err error) {
	entries, err := s.execEntries(targets)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if status, _, err = s.runWith(entries, commandLine); status != 0 {
		s.printHiddenErrors(targets, began)
	}
	return status, err
}

// splitAtCommand splits at the first --, or at the second after an inline exec.
func splitAtCommand(args []string) (targetArgs, commandLine []string, err error) {
	dash := slices.Index(args, "--")
	if dash > 0 && target.TakesCommand(args) {
		second := slices.Index(args[dash+1:], "--")
		if second < 0 {
			return nil, nil, usageError("an inline "+args[0]+" target needs two --: one before its plugin, one before the command", "run")
		}
		dash += 1 + second
	}
	if dash < 0 || dash == len(args)-1 {
		return nil, nil, usageError("run needs -- and a command after the target", "run")
	}
	return args[:dash], args[dash+1:], nil
}

// execEntries fetches each target once, so that a failure shows before the
// command can hide it, and returns entries that work from any directory.
func (s *session) execEntries(targets []describedTarget) ([]kubeconfig.Entry, error) {
	program, err := plugin.FindProgram(kubeconfig.Command)
	if err != nil {
		return nil, err
	}
	var entries []kubeconfig.Entry
	for _, t := range targets {
		access, err := withLoginPrompt(s, t.ref, func() (api.Access, error) { return s.client.Access(t.args, api.FreshAccess) })
		if err != nil {
			return nil, err
		}
		entries = append(entries, kubeconfig.Entry{
			Name: t.contextName(), Endpoint: access.Endpoint, Command: program, Args: t.withConfig(t.AbsoluteArgs, absolutePath(s.config)),
			// A helper program must see the user's kubeconfig, not the one that calls it.
			Env:                append([]kubeconfig.Variable{{Name: "KUBECONFIG", Value: os.Getenv("KUBECONFIG")}}, s.contextEnv()...),
			WithoutClusterInfo: s.context != nil && s.context.Cluster == nil,
		})
		if err := checkText(entries[len(entries)-1]); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

// runWith runs the command with a kubeconfig that lasts as long as it does.
func (s *session) runWith(entries []kubeconfig.Entry, commandLine []string) (status int, signalled bool, err error) {
	supervisor, err := supervise.New()
	if err != nil {
		return 0, false, err
	}
	defer supervisor.Close()
	dir, err := sys.MakeTempDir("kube-cred-run-")
	if err != nil {
		return 0, false, fault.Wrap(fault.Other, err, "cannot make a directory for the kubeconfig", "set "+sys.TempVariable+" to a writable directory")
	}
	defer sys.RemoveAll(dir) //nolint:errcheck // it is private, and temporary
	path := filepath.Join(dir, "kubeconfig")
	if len(filepath.SplitList(path)) > 1 {
		return 0, false, fault.New(fault.Usage, "kubectl would split the kubeconfig's path "+path, "set "+sys.TempVariable+" to a directory without "+string(os.PathListSeparator)+" in its path")
	}
	text, err := kubeconfig.Generate(entries)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		return 0, false, fault.Wrap(fault.Other, err, "cannot write the kubeconfig", "set "+sys.TempVariable+" to a directory with room")
	}
	cmd := sys.Command(context.Background(), commandLine[0], commandLine[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = s.stdin, s.stdout.file, s.stderr.file
	cmd.Env = slices.Concat(os.Environ(), []string{"KUBECONFIG=" + path, "KUBE_CONFIG_PATH=" + path}, gatewayCacheEnv(entries, filepath.Dir(path)))
	switch status, err = supervisor.Run(cmd); {
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return 0, false, &exitStatus{commandNotFound, fault.New(fault.NotFound, commandLine[0]+": command not found", "install it, or give its full path")}
	case fault.Is(err, fault.Usage):
		return 0, false, &exitStatus{commandUnusable, fault.From(err)}
	case err != nil:
		return 0, false, &exitStatus{commandUnusable, fault.Wrap(fault.Other, err, "cannot run the command", "check that it is an executable file")}
	}
	return status, supervisor.Signalled, nil
}

// printHiddenErrors shows what a provider reports only as an exit code.
func (s *session) printHiddenErrors(targets []describedTarget, since time.Time) {
	if plugin.NoDaemon() { // nothing remembers the plugin's errors, but a lasting one recurs
		s.client.NonInteractive = true
		for _, t := range targets {
			_, _ = s.client.Forget(t.args, api.ForgetRequest{})
			_, _ = s.client.Access(t.args, api.AccessRequest{})
		}
	}
	status, _ := s.client.Status() // an error here would distract from the command's own
	for _, failure := range slices.Backward(status.Errors) {
		if failure.Time.After(since) {
			s.printHidden(failure.Target, fault.New(failure.Code, failure.Message, failure.Hint))
		}
	}
}

func (s *session) printHidden(label string, failure *fault.Error) {
	s.stderr.printf("%s", fault.New(failure.Code, "during the run, "+label+" failed: "+failure.Message, failure.Hint).Report())
}
