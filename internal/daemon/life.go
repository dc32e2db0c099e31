package daemon

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api/server"
	"github.com/kube-cred/kube-cred/internal/daemon/agent"
	"github.com/kube-cred/kube-cred/internal/plugin"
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
	errIdle = errors.New("idle")
	errLost = errors.New("the socket was removed")
)

type daemon struct {
	*settings
	agent *agent.Agent
	log   *slog.Logger

	// These are for the probes. server is nil until the socket is claimed.
	server    atomic.Pointer[server.Server]
	listening atomic.Bool
	lastSweep atomic.Pointer[time.Time]
}

// run returns once the agent is closed, or should have been.
func (d *daemon) run(signalled context.Context) error {
	socket, err := server.Listen(signalled, d.serverOptions(d.log))
	if err != nil {
		d.agent.Broker().Close()
		return err
	}
	leaving := socket.Leaving()
	serving, abort := context.WithCancel(context.WithoutCancel(signalled))
	d.server.Store(socket)
	d.lastSweep.Store(new(time.Now()))
	d.listening.Store(true)
	d.log.Info("listening", "socket", d.socket, "sidecar", d.sidecar, "version", version.String(), "pid", os.Getpid())
	socket.Serve(serving, d.agent)
	var prefetching sync.WaitGroup
	prefetching.Go(func() { d.agent.Prefetch(leaving) })

	context.AfterFunc(signalled, func() { time.AfterFunc(stopDrain, abort) })
	context.AfterFunc(leaving, func() { time.AfterFunc(drainAfter(context.Cause(leaving)), abort) })
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		d.maintain(socket)
		d.listening.Store(false)
		d.log.Info("stopping", "why", context.Cause(leaving))
		d.agent.Broker().ReleaseDisk()
		socket.Release()
		socket.Wait()
		prefetching.Wait()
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
	if errors.Is(cause, server.ErrReplaced) || errors.Is(cause, server.ErrOutdated) || errors.Is(cause, errLost) {
		return replacedDrain
	}
	return stopDrain
}

// maintain sweeps the cache and checks on the daemon, until it is time to leave.
func (d *daemon) maintain(socket *server.Server) {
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
		case <-socket.Leaving().Done():
			return
		case <-ticker.C:
		}
		d.agent.Sweep()
		d.lastSweep.Store(new(time.Now()))
		switch {
		case socket.Lost():
			d.listenAgain(socket)
		case socket.LeaveIfReplaced():
		case d.idleTimeout > 0 && socket.IdleFor(d.idleTimeout) && !d.agent.Broker().HoldsUnrepeatableLogin():
			socket.Leave(errIdle)
		}
		if info, err := os.Stderr.Stat(); d.inherited && err == nil && info.Size() > maxLogSize && os.Stderr.Truncate(0) != nil {
			_ = os.Truncate(plugin.LogPath(d.socket), 0) // on Windows, what only appends cannot truncate
		}
	}
}

// listenAgain leaves instead, if the next call can start a daemon that lacks nothing.
func (d *daemon) listenAgain(socket *server.Server) {
	if d.inherited && d.agent.MustStay() == nil {
		socket.Leave(errLost)
		return
	}
	err := socket.ListenAgain()
	switch d.listening.Store(err == nil); {
	case err == nil:
		d.log.Warn("the socket was removed, and has been made again")
	case d.inherited:
		socket.Leave(errLost)
	default:
		d.log.Error("the socket was removed and cannot be made again", "err", err)
	}
}
