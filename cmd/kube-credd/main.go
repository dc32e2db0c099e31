// Command kube-credd is kube-cred's daemon. It also holds every command that
// would make the plugin large, and runs them when the plugin becomes it.
package main

import (
	"context"
	"os"
	"runtime/debug"
	"strings"

	"github.com/kube-cred/kube-cred/internal/version"

	"github.com/kube-cred/kube-cred/internal/cli"
	"github.com/kube-cred/kube-cred/internal/daemon"
	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/gateway/portserver"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys/keyring"
	"github.com/kube-cred/kube-cred/internal/sys/supervise"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

func main() {
	if info, ok := debug.ReadBuildInfo(); ok {
		version.Default(info.Main.Version)
	}
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 1 && args[0] == worker.Arg:
		err = worker.Main(os.Stdin, os.Stdout)
	case len(args) > 0 && args[0] == plugin.GatewayArg:
		var inProcess agent.InProcess
		finishEdits := userfile.LeaveSignalsToCaller()
		err = portserver.Main(context.Background(), args[1:], &inProcess)
		inProcess.Close()
		finishEdits()
	case len(args) > 0 && args[0] == keyring.Arg:
		err = keyring.Main(args[1:], os.Stdout)
	case len(args) == 1 && args[0] == supervise.WitnessArg:
		err = supervise.WitnessMain(os.Stdin, os.Stdout)
	case plugin.StandsIn() || len(args) > 0 && !strings.HasPrefix(args[0], "-"):
		plugin.EndWithPlugin()
		err = cli.Run(context.Background(), args, os.Stdin, os.Stdout, os.Stderr)
		rundir.Own().NoteCall(err) // the plugin passes its run on only with a credential call
	default:
		finishEdits := userfile.LeaveSignalsToCaller()
		err = daemon.Run(context.Background(), args, os.Stdout, os.Stderr)
		finishEdits()
	}
	os.Exit(cli.Report(err, os.Stderr))
}
