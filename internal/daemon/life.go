package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/agent"
	"github.com/kube-cred/kube-cred/internal/caller"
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
	executableStamp caller.Stamp

	connections connections
	handlers    sync.WaitGroup
	// lastRequest is in Unix nanoseconds.
	lastRequest atomic.Int64
}

func (d *daemon) run(signalled context.Context) error {
	sock, err := d.claimSocket()
	if err != nil {
		return err
	}
	if d.inherited {
		d.executable, _ = os.Executable()
		d.executableStamp = caller.StampOf(d.executable).Content()
	}
	living, leave := context.WithCancelCause(signalled)
	serving, abort := context.WithCancel(context.WithoutCancel(signalled))
	d.leave, d.serving, d.released = leave, serving, make(chan struct{})
	d.lastRequest.Store(time.Now().UnixNano())
	d.startAccepting(sock)
	d.log.Info("listening", "socket", d.socket, "sidecar", d.sidecar, "version", version.String(), "pid", os.Getpid())

	sock = d.keepHouse(living, sock)

	cause := context.Cause(living)
	d.log.Info("stopping", "why", cause)
	d.agent.Broker().ReleaseDisk()
	sock.close()
	close(d.released)
	d.connections.closeWaiting()
	drain := stopDrain
	if errors.Is(cause, errUpgraded) || errors.Is(cause, errLost) {
		drain = replacedDrain
	}
	defer time.AfterFunc(drain, abort).Stop()
	d.handlers.Wait()
	abort()
	return nil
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
	if err != nil {
		d.log.Error("the socket was removed and cannot be made again", "err", err)
		return old
	}
	d.log.Warn("the socket was removed, and has been made again")
	old.close()
	d.startAccepting(sock)
	return sock
}

func (d *daemon) upgraded() bool {
	return d.inherited && caller.StampOf(d.executable).Content() != d.executableStamp
}

func (d *daemon) idle() bool {
	return d.idleTimeout > 0 && time.Since(time.Unix(0, d.lastRequest.Load())) >= d.idleTimeout &&
		d.connections.none() && !d.agent.Broker().HoldsUnrepeatableLogin()
}
