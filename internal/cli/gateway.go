package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/api/client"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/pki"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

func gatewayCommand() command {
	verbs := []string{"init", "status", "stop"}
	return command{
		name: "gateway", operands: "init | status | stop [flags]", summary: "Set up, list or stop the gateways that exec blocks start",
		about: `An exec block with --gateway-port starts a gateway, which ends by itself. init
makes the CA that the block trusts: run it once on each machine. status exits 3
if no gateway runs.`,
		examples: []string{"kube-cred gateway init", "kube-cred gateway status", "kube-cred gateway stop --gateway-port 21443"},
		words:    verbs,
		define: func(flags *pflag.FlagSet) action {
			port := flags.String("gateway-port", "", "with status or stop, only the gateway of this `port`")
			asJSON := flags.Bool("json", false, "with status, print JSON")
			return func(s *session, args []string) error {
				if len(args) != 1 {
					return usageError("gateway needs one of init, status and stop", "gateway")
				}
				switch args[0] {
				case "init":
					return s.initGateway()
				case "status":
					return s.printGateways(*port, *asJSON)
				case "stop":
					return s.stopGateways(*port)
				}
				return fault.New(fault.Usage, fmt.Sprintf("unknown command \"gateway %s\"", suggest.Word(args[0])), suggest.Hint(args[0], verbs, "gateway ", "see `kube-cred help gateway`"))
			}
		},
	}
}

func (s *session) initGateway() error {
	_, written, err := pki.UserCA(s.ctx, caller.Self())
	if err == nil && written {
		s.stderr.note("the gateway's CA is now in %s", caller.Self().HashiCorpPath(pki.CAFile))
	} else if err == nil {
		s.stderr.note("the gateway's CA is already in %s", caller.Self().HashiCorpPath(pki.CAFile))
	}
	return err
}

// eachGateway sends the op to those that run: all of this user's, or one port's.
func (s *session) eachGateway(only string, op ipc.Op) (running []api.GatewayInfo, err error) {
	ports := []string{only}
	if only == "" {
		ports = client.GatewayPorts()
	}
	running = []api.GatewayInfo{}
	for _, port := range ports {
		info, err := s.client.ControlGateway(port, op)
		silence, frozen := errors.AsType[plugin.Silence](err)
		switch {
		case frozen && op == api.OpStop && sys.EndFrozen(silence.Peer):
			info.Port, _ = strconv.Atoi(port)
		case errors.Is(err, plugin.ErrNotRunning):
			continue
		case err != nil:
			return nil, err
		}
		running = append(running, info)
	}
	return running, nil
}

func (s *session) printGateways(port string, asJSON bool) error {
	running, err := s.eachGateway(port, api.OpPing)
	if err != nil {
		return err
	}
	if len(running) == 0 {
		return fault.New(fault.NoDaemon, "no gateway is running", "an exec block with --gateway-port starts one when it is needed; `kube-cred status` shows what past ones reported")
	}
	if asJSON {
		printJSON(s.stdout, running)
		return nil
	}
	for _, info := range running {
		s.stdout.printf("https://127.0.0.1:%d: pid %d, version %s, up %s\n", info.Port, info.PID, info.Version, shortDuration(time.Since(info.Started)))
		s.stdout.printIndented("  targets: ", len("  targets: "), cmp.Or(strings.Join(info.Targets, ", "), "none"))
	}
	return nil
}

func (s *session) stopGateways(port string) error {
	s.client.Daemon.Timeout = min(s.client.Daemon.Timeout, stopAnswerWait)
	stopped, err := s.eachGateway(port, api.OpStop)
	if err == nil && len(stopped) == 0 {
		s.stderr.note("no gateway is running")
	}
	for _, info := range stopped {
		s.stderr.note("stopped the gateway of port %d", info.Port)
	}
	return err
}
