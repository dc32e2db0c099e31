package daemon

import (
	"net"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/target"
)

type settings struct {
	socket, config, auditLog, metricsAddress       string
	logLevel, logFormat                            string
	sidecar, revokeOnExit, auditRequired, prefetch bool
	idleTimeout                                    time.Duration
	// inherited says that the plugin started this daemon and gave it its socket.
	inherited            bool
	help, version, check bool
}

func (s *settings) flags() *pflag.FlagSet {
	flags := target.NewFlagSet()
	flags.StringVar(&s.socket, "socket", "", "listen at this `path` (default $KUBE_CRED_SOCKET, else this user's own)")
	flags.BoolVar(&s.sidecar, "sidecar", false, "serve named targets under this process's identity, to other uids too")
	flags.StringVar(&s.config, "config", "", "the sidecar's config `file`")
	flags.BoolVar(&s.check, "check", false, "validate the config, and exit 0 if it is valid or 2 if not")
	flags.BoolVar(&s.prefetch, "prefetch", false, "fetch every target at start and keep it fresh; readiness waits for that")
	flags.StringVar(&s.metricsAddress, "metrics-address", "", "serve /metrics, /healthz and /readyz at this `HOST:PORT`")
	flags.StringVar(&s.auditLog, "audit-log", "", "append a JSON line for each request to this `file`, or - for stdout")
	flags.BoolVar(&s.auditRequired, "audit-required", false, "refuse a request whose audit line cannot be written")
	flags.StringVar(&s.logLevel, "log-level", "info", "the lowest `level` to log: debug, info, warn or error")
	flags.StringVar(&s.logFormat, "log-format", "text", "the log's `format`: text or json")
	flags.BoolVar(&s.revokeOnExit, "revoke-on-exit", false, "on exit, revoke the Vault logins and leases that this daemon obtained")
	flags.DurationVar(&s.idleTimeout, "idle-timeout", 0, "exit after this long with no request (default: never)")
	flags.BoolVar(&s.version, "version", false, "print the version")
	flags.BoolVarP(&s.help, "help", "h", false, "print this help")
	flags.BoolVar(&s.inherited, "inherited", false, "")
	_ = flags.MarkHidden("inherited")
	return flags
}

// validate checks the flags against each other.
func (s *settings) validate() error {
	_, port, _ := net.SplitHostPort(s.metricsAddress)
	switch personal := !s.sidecar && !s.check; {
	case s.sidecar && !ipc.OtherUsersShare:
		return fault.New(fault.Usage, "--sidecar is not available on "+sys.Platform, "run the sidecar and its jobs on Linux; on this system each user has a daemon, which kube-cred starts")
	case s.config != "" && personal:
		return fault.New(fault.Usage, "--config needs --sidecar", "a personal daemon reads each caller's own config file")
	case s.prefetch && personal:
		return fault.New(fault.Usage, "--prefetch needs --sidecar", "a personal daemon has no identity until it is called")
	case s.metricsAddress != "" && personal:
		return fault.New(fault.Usage, "--metrics-address needs --sidecar", "`kube-cred status --json` shows a personal daemon's state")
	case s.metricsAddress != "" && port == "":
		return fault.New(fault.Usage, "--metrics-address is not HOST:PORT", "write it like 127.0.0.1:9477, or :9477 for every address")
	case s.auditRequired && s.auditLog == "":
		return fault.New(fault.Usage, "--audit-required needs --audit-log", "name a file, or - for stdout")
	}
	return nil
}

// Usage is kube-credd's help.
func Usage() string {
	const switchValues = "[=true|false]" // pflag shows it after every switch
	flags := strings.ReplaceAll(new(settings).flags().FlagUsagesWrapped(80), switchValues, strings.Repeat(" ", len(switchValues)))
	return `kube-credd is kube-cred's daemon. kube-cred starts a personal one by itself;
run it by hand for a sidecar, or to watch its log.

Usage:
  kube-credd [--socket PATH] [--sidecar --config FILE] [flags]

Flags:
` + flags + `
Examples:
  kube-credd --check --config targets.yaml
  kube-credd --sidecar --config targets.yaml --socket /run/kube-cred/agent.sock
`
}
