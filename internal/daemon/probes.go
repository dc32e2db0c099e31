package daemon

import (
	"io"
	"net"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/monitor"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// maxSweepGap is many sweeps. A sweep takes every lock that a request
// needs and asks no source, so only a daemon that is stuck misses them all.
const maxSweepGap = 30 * time.Second

// startMonitor serves the metrics and the probes.
func (d *daemon) startMonitor(events *monitor.Events) (io.Closer, error) {
	listener, err := net.Listen("tcp", d.metricsAddress)
	if err != nil {
		code := fault.Usage
		if sys.IsPortTaken(err) { // which may pass, so a service manager should try again
			code = fault.NoDaemon
		}
		return nil, fault.Wrap(code, err, "cannot listen at --metrics-address", "choose a free port on an address of this machine")
	}
	d.log.Info("serving metrics", "address", listener.Addr().String())
	sidecar := monitor.Sidecar{Health: d.agent.Health, NotLive: d.notLive, NotReady: d.notReady, Connections: d.connections}
	return monitor.Serve(listener, sidecar, events, d.log), nil
}

func (d *daemon) notLive() string {
	if last := d.lastSweep.Load(); last != nil && time.Since(*last) > maxSweepGap {
		return "the daemon is stuck"
	}
	return ""
}

func (d *daemon) notReady() string {
	if !d.listening.Load() {
		return "the socket is not open"
	}
	return d.agent.NotReady()
}

func (d *daemon) connections() (open int, evicted uint64) {
	if socket := d.server.Load(); socket != nil {
		return socket.Connections()
	}
	return 0, 0
}
