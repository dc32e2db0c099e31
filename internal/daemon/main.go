// Package daemon is kube-credd's process: its flags, its socket and its life.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/agent"
	"github.com/kube-cred/kube-cred/internal/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/self"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/version"
)

const (
	defaultIdleTimeout = 30 * time.Minute
	// revokeTimeout fits within Kubernetes' default grace period.
	revokeTimeout = 15 * time.Second
)

type settings struct {
	socket, config, auditLog string
	sidecar, revokeOnExit    bool
	idleTimeout              time.Duration
	// inherited says that the plugin started this daemon and gave it its socket.
	inherited     bool
	help, version bool
}

func (s *settings) flags() *pflag.FlagSet {
	flags := target.NewFlagSet()
	flags.StringVar(&s.socket, "socket", "", "listen at this `path` (default $KUBE_CRED_SOCKET, else this user's own)")
	flags.BoolVar(&s.sidecar, "sidecar", false, "serve named targets under this process's identity, to other uids too")
	flags.StringVar(&s.config, "config", "", "the sidecar's config `file`")
	flags.StringVar(&s.auditLog, "audit-log", "", "append a JSON line for each request to this `file`, or - for stdout")
	flags.BoolVar(&s.revokeOnExit, "revoke-on-exit", false, "on exit, revoke the Vault logins and leases that this daemon obtained")
	flags.DurationVar(&s.idleTimeout, "idle-timeout", 0, "exit after this long with no request (default: never)")
	flags.BoolVar(&s.version, "version", false, "print the version")
	flags.BoolVarP(&s.help, "help", "h", false, "print this help")
	flags.BoolVar(&s.inherited, "inherited", false, "")
	_ = flags.MarkHidden("inherited")
	return flags
}

// Usage is kube-credd's help.
func Usage() string {
	return `kube-credd is kube-cred's daemon. kube-cred starts a personal one by itself;
run it by hand for a sidecar, or to watch its log.

Usage:
  kube-credd [--socket PATH] [--sidecar --config FILE] [flags]

Flags:
` + new(settings).flags().FlagUsagesWrapped(80) + `
Examples:
  kube-credd --sidecar --config targets.yaml --socket /run/kube-cred/agent.sock
`
}

// Run serves until a signal, `daemon stop`, idleness or an upgrade ends it.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) error {
	var s settings
	flags := s.flags()
	switch err := flags.Parse(args); {
	case err != nil:
		return target.FlagError(err, flags, "kube-credd")
	case s.help:
		_, err := io.WriteString(stdout, Usage())
		return err
	case s.version:
		_, err := fmt.Fprintln(stdout, "kube-credd", version.String())
		return err
	case flags.NArg() > 0:
		return fault.New(fault.Usage, "kube-credd takes only flags", "see `kube-credd --help`")
	case s.config != "" && !s.sidecar:
		return fault.New(fault.Usage, "--config needs --sidecar", "a personal daemon reads each caller's own config file")
	}
	if s.socket = cmp.Or(s.socket, os.Getenv("KUBE_CRED_SOCKET")); s.socket == "" {
		if s.sidecar {
			return fault.New(fault.Usage, "--sidecar needs --socket", "name a path on the volume that jobs mount, like /run/kube-cred/agent.sock")
		}
		s.socket = ipc.PersonalSocket()
	}
	if s.inherited {
		self.Detach()
		s.idleTimeout = cmp.Or(s.idleTimeout, defaultIdleTimeout)
	}
	self.NoCoreFile()
	// A cached call is a few microseconds of work. Waking a second thread for
	// it costs more than that, and takes a core from the callers.
	runtime.GOMAXPROCS(1)
	debug.SetGCPercent(50) // it lives long beside other work, so memory matters more

	// A log whose reader has left must not end the daemon. Ignoring the signal
	// would do, but helper programs would inherit that.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	return s.serve(ctx, stdout, slog.New(slog.NewTextHandler(stderr, nil)))
}

func (s *settings) serve(ctx context.Context, stdout io.Writer, log *slog.Logger) error {
	options := agent.Options{Config: s.config, Socket: s.socket, Broker: broker.Options{Sidecar: s.sidecar, Revoking: s.revokeOnExit, Log: log}}
	switch s.auditLog {
	case "":
	case "-":
		options.Audit = stdout
	default:
		file, err := os.OpenFile(s.auditLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		if err != nil {
			return fault.Wrap(fault.Usage, err, "cannot open the audit log", "name a writable file, or - for stdout")
		}
		defer file.Close()
		options.Audit = file
	}
	if err := s.makeSocketDir(); err != nil {
		return err
	}
	// What is revoked on exit must not be found again after it.
	if dir := ipc.Dir(s.socket); !s.sidecar && !s.revokeOnExit && self.IsPrivate(dir) {
		options.Broker.CachePath = filepath.Join(dir, "cache.db")
	}
	a, err := agent.New(options)
	if err != nil {
		return err
	}
	d := &daemon{settings: s, agent: a, log: log}
	err = d.run(ctx)
	a.Broker().Close()
	if s.revokeOnExit {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeTimeout)
		defer cancel()
		a.Broker().RevokeAll(ctx)
	}
	return err
}
