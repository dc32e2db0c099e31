// Package daemon is kube-credd's process: its flags, its socket and its life.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/kube-cred/kube-cred/internal/api/server"
	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/daemon/monitor"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/version"
)

const (
	defaultIdleTimeout = 30 * time.Minute
	// startUp is how long background work waits, so as not to slow the call that
	// started the daemon.
	startUp = 50 * time.Millisecond
)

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
	}
	if err := s.validate(); err != nil {
		return err
	}
	log, closeLog, err := s.openLog(stderr)
	if err != nil {
		return err
	}
	defer closeLog()
	if s.check {
		return s.checkConfig(stdout, stderr)
	}
	if s.socket = cmp.Or(s.socket, os.Getenv("KUBE_CRED_SOCKET")); s.socket == "" {
		if s.sidecar {
			return fault.New(fault.Usage, "--sidecar needs --socket", "name a path on the volume that jobs mount, like /run/kube-cred/agent.sock")
		}
		s.socket = ipc.PersonalSocket()
	}
	if s.inherited {
		sys.EnterBackground()
		s.idleTimeout = cmp.Or(s.idleTimeout, defaultIdleTimeout)
	}
	sys.NoCoreFile()
	// A cached call is a few microseconds of work. Waking a second thread for
	// it costs more than that, and takes a core from the callers.
	runtime.GOMAXPROCS(1)
	// It lives long beside other work, so memory matters more.
	defer time.AfterFunc(startUp, func() { debug.SetGCPercent(50) }).Stop()
	sys.SurviveBrokenPipes() // as when the reader of its log leaves
	ctx, stop := sys.UntilStopped(ctx)
	defer stop()
	return s.serve(ctx, stdout, log)
}

func (s *settings) serve(ctx context.Context, stdout io.Writer, log *slog.Logger) error {
	options := agent.Options{Config: s.config, Socket: s.socket, Broker: broker.Options{Sidecar: s.sidecar, Revoking: s.revokeOnExit, Log: log}}
	options.AuditRequired, options.Prefetch = s.auditRequired, s.prefetch
	var err error
	if options.Audit, err = s.openAuditLog(stdout); err != nil {
		return err
	}
	var events *monitor.Events
	if s.metricsAddress != "" {
		events = monitor.NewEvents()
		options.Observer, options.Broker.Observer = events.Answered, events.Fetching
	}
	if err := s.serverOptions(log).MakeDir(); err != nil {
		return err
	}
	// What is revoked on exit must not be found again after it.
	if !s.sidecar && !s.revokeOnExit {
		options.Broker.CachePath = agent.CachePath(s.socket)
	}
	a, err := agent.New(options)
	if err != nil {
		return err
	}
	d := &daemon{settings: s, agent: a, log: log}
	if events != nil {
		probes, err := d.startMonitor(events)
		if err != nil {
			a.Broker().Close()
			return err
		}
		defer probes.Close()
	}
	err = d.run(ctx)
	if s.revokeOnExit {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), revokeTimeout)
		defer cancel()
		a.Broker().RevokeAll(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), flushTimeout)
	defer cancel()
	a.CloseAudit(ctx)
	return err
}

func (s *settings) serverOptions(log *slog.Logger) server.Options {
	return server.Options{Path: s.socket, Inherited: s.inherited, Sidecar: s.sidecar, Log: log}
}
