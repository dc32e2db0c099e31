package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/version"
)

const (
	// A daemon that callers can replace checks on itself rarely, so that it
	// costs nothing while idle. Callers of any other wait only 10 s for it.
	personalTick = time.Minute
	managedTick  = 2 * time.Second
	// A stop waits briefly for the calls under way. A daemon that has been
	// replaced is in nobody's way, and sees them through.
	stopDrain     = 3 * time.Second
	replacedDrain = 10 * time.Minute
	// Each later stage of a stop has its own time, so that no log, source or file
	// system can prolong it. Together they fit Kubernetes' default grace period.
	closeTimeout  = 3 * time.Second
	revokeTimeout = 15 * time.Second
	flushTimeout  = time.Second
	maxLogSize    = 1 << 20
)

var (
	errStopped  = errors.New("asked to stop")
	errIdle     = errors.New("idle")
	errUpgraded = errors.New("the executable was replaced")
	errLost     = errors.New("the socket was removed")
)

type daemon struct {
	*settings
	agent *agent.Agent
	log   *slog.Logger

	// leave begins the shutdown, and serving ends the calls still under way.
	leave   context.CancelCauseFunc
	serving context.Context
	// released is closed once a successor can have the socket and the cache.
	released chan struct{}

	executable      string
	executableStamp sys.Stamp

	connections connections
	handlers    sync.WaitGroup
	// lastRequest is in Unix nanoseconds.
	lastRequest atomic.Int64
	// These are for the probes.
	listening atomic.Bool
	keptHouse atomic.Pointer[time.Time]
}

// run returns once the agent is closed, or should have been.
func (d *daemon) run(signalled context.Context) error {
	sock, err := d.claimSocket()
	if err != nil {
		d.agent.Broker().Close()
		return err
	}
	if d.inherited {
		d.executable, _ = os.Executable()
		d.executableStamp = sys.StampOf(d.executable).Content()
	}
	living, leave := context.WithCancelCause(signalled)
	serving, abort := context.WithCancel(context.WithoutCancel(signalled))
	d.leave, d.serving, d.released = leave, serving, make(chan struct{})
	d.lastRequest.Store(time.Now().UnixNano())
	d.keptHouse.Store(new(time.Now()))
	d.listening.Store(true)
	d.startAccepting(sock)
	d.log.Info("listening", "socket", d.socket, "sidecar", d.sidecar, "version", version.String(), "pid", os.Getpid())
	d.handlers.Go(func() { d.agent.Prefetch(living) })

	context.AfterFunc(signalled, func() { time.AfterFunc(stopDrain, abort) })
	context.AfterFunc(living, func() { time.AfterFunc(drainAfter(context.Cause(living)), abort) })
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		last := d.keepHouse(living, sock)
		d.stopListening(last, context.Cause(living))
		d.handlers.Wait()
		abort()
		d.agent.Broker().Close()
	}()
	<-serving.Done()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
		d.log.Warn("some work did not end in time, and is left behind")
	}
	return nil
}

func drainAfter(cause error) time.Duration {
	if errors.Is(cause, errUpgraded) || errors.Is(cause, errLost) {
		return replacedDrain
	}
	return stopDrain
}

func (d *daemon) stopListening(sock *socket, cause error) {
	d.listening.Store(false)
	d.log.Info("stopping", "why", cause)
	d.agent.Broker().ReleaseDisk()
	sock.close()
	close(d.released)
	d.connections.closeSilent()
}

// keepHouse returns the daemon's socket once it is time to leave.
func (d *daemon) keepHouse(living context.Context, sock *socket) *socket {
	interval := managedTick
	if d.inherited {
		interval = personalTick
	}
	if d.idleTimeout > 0 {
		interval = min(interval, max(d.idleTimeout/4, 10*time.Millisecond))
	}
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-living.Done():
			return sock
		case <-ticker.C:
		}
		d.agent.Sweep()
		d.keptHouse.Store(new(time.Now()))
		switch lost := sock.lost(); {
		case lost && d.inherited:
			d.leave(errLost)
		case lost:
			sock = d.listenAgain(sock)
		case d.upgraded():
			d.leave(errUpgraded)
		case d.idle():
			d.leave(errIdle)
		}
		if info, err := os.Stderr.Stat(); d.inherited && err == nil && info.Size() > maxLogSize {
			_ = os.Stderr.Truncate(0)
		}
	}
}

func (d *daemon) listenAgain(old *socket) *socket {
	_ = d.makeSocketDir() // claiming reports the outcome
	sock, err := d.claimSocket()
	if d.listening.Store(err == nil); err != nil {
		d.log.Error("the socket was removed and cannot be made again", "err", err)
		return old
	}
	d.log.Warn("the socket was removed, and has been made again")
	old.close()
	d.startAccepting(sock)
	return sock
}

func (d *daemon) upgraded() bool {
	return d.inherited && sys.StampOf(d.executable).Content() != d.executableStamp
}

func (d *daemon) idle() bool {
	open, _ := d.connections.count()
	return d.idleTimeout > 0 && time.Since(time.Unix(0, d.lastRequest.Load())) >= d.idleTimeout &&
		open == 0 && !d.agent.Broker().HoldsUnrepeatableLogin()
}
