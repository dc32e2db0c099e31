package daemon

import (
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
)

const (
	// ioTimeout is how long a client has to send its request or take its answer.
	ioTimeout = 5 * time.Second
	// maxJobRequest bounds a request from another uid, which has no environment.
	maxJobRequest  = 256 << 10
	usualRequest   = 16 << 10
	maxFreeWorkers = 2
)

// startAccepting runs a pool in which one worker always waits for a connection.
// A worker serves the one that it accepted: handing it to a new goroutine, with
// a new stack and buffer, would add 3% to a cached call.
func (d *daemon) startAccepting(sock *socket) {
	uid := ipc.Self().UID
	var free atomic.Int32
	var work func()
	work = func() {
		// Only a worker that stays gets the large buffer: a flood starts many.
		var buffer []byte
		for {
			c, ok := d.acceptNext(sock)
			if !ok {
				return
			}
			if free.Add(-1) == 0 {
				free.Add(1)
				d.handlers.Go(work)
			}
			d.serve(c, buffer, uid)
			if free.Add(1) > maxFreeWorkers {
				free.Add(-1)
				return
			}
			if buffer == nil {
				buffer = make([]byte, 0, usualRequest)
			}
		}
	}
	free.Store(1)
	d.handlers.Go(work)
}

// acceptNext returns a connection that has its place, unless the socket is
// closed. Room is made before the next is accepted, so a flood waits in the
// kernel's queue and not in this process's memory.
func (d *daemon) acceptNext(sock *socket) (*requester, bool) {
	for {
		conn, err := sock.listener.AcceptUnix()
		if errors.Is(err, net.ErrClosed) {
			return nil, false
		} else if err != nil { // out of descriptors, most likely
			d.log.Warn("cannot accept a connection", "err", err)
			time.Sleep(100 * time.Millisecond)
			continue
		}
		c := &requester{conn: conn}
		if c.peer, err = sys.PeerOf(conn); err == nil {
			var refusal *fault.Error
			if c.ticket, refusal = d.connections.admit(c.peer.UID, c.conn); refusal == nil {
				return c, true
			}
			d.turnAway(c, refusal)
		}
		_ = c.conn.Close()
	}
}

func (d *daemon) turnAway(c *requester, why *fault.Error) {
	d.agent.TurnedAway(c.peer, why)
	c.Tell(&ipc.Response{Err: why})
}

func (d *daemon) serve(c *requester, buffer []byte, ownUID int) {
	defer c.conn.Close()
	defer d.connections.leave(c.ticket)
	c.frames = ipc.Reader{From: c.conn, Limit: ipc.MaxBody, Buffer: buffer}
	if c.peer.UID != ownUID {
		c.frames.From, c.frames.Limit = &chargedReader{from: c.conn, connections: &d.connections, ticket: c.ticket}, maxJobRequest
	}
	req, err := c.readRequest()
	if why, explained := errors.AsType[*fault.Error](err); explained && d.upgraded() {
		// A later plugin could not read our reply, but takes silence as its cue to start a daemon.
		d.leave(errUpgraded)
		<-d.released
	} else if explained {
		d.turnAway(c, why)
	}
	if err != nil || !d.connections.working(c.ticket) {
		return
	}
	if d.sidecar { // only now, since a silent connection should cost little
		c.peer.GIDs = sys.GroupsOf(c.conn)
	}
	d.lastRequest.Store(time.Now().UnixNano())
	if req.Op != api.OpStop && d.upgraded() {
		d.leave(errUpgraded)
		<-d.released
		c.Tell(&ipc.Response{Kind: ipc.Restart})
		return
	}
	reply := d.agent.Handle(d.serving, c.peer, req, c)
	if d.serving.Err() != nil && reply.Err != nil {
		reply = &ipc.Response{Kind: ipc.Restart}
	}
	c.Tell(reply)
	if req.Op == api.OpStop && reply.Err == nil {
		sys.HoldUntilExit(c.conn) // so that `daemon stop` returns only then
		d.leave(errStopped)
	}
}
