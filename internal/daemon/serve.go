package daemon

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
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
// a new stack and buffer, would cost a third of a cached call.
func (d *daemon) startAccepting(sock *socket) {
	uid := os.Geteuid()
	var free atomic.Int32
	var work func()
	work = func() {
		buffer := make([]byte, 0, usualRequest)
		for {
			fd, err := sock.accept()
			if errors.Is(err, os.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, most likely
				d.log.Warn("cannot accept a connection", "err", err)
				time.Sleep(100 * time.Millisecond)
				continue
			}
			if free.Add(-1) == 0 {
				free.Add(1)
				d.handlers.Go(work)
			}
			d.serve(&conn{fd: fd}, buffer, uid)
			if free.Add(1) > maxFreeWorkers {
				free.Add(-1)
				return
			}
		}
	}
	free.Store(1)
	d.handlers.Go(work)
}

func (d *daemon) serve(conn *conn, buffer []byte, ownUID int) {
	defer conn.Close()
	peer, err := ipc.PeerOf(conn.fd)
	if err != nil {
		return
	}
	c := &requester{conn: conn, frames: ipc.Reader{From: conn, Limit: ipc.MaxBody, Buffer: buffer}}
	if peer.UID != ownUID {
		c.frames.Limit = maxJobRequest
	}
	refuse := func(why *fault.Error) {
		d.agent.Audit(peer, "", "", why)
		c.Tell(&ipc.Response{Err: why})
	}
	ticket := d.connections.admit(peer.UID, conn)
	if ticket == nil {
		refuse(fault.New(fault.Refused, fmt.Sprintf("the daemon already has %d calls from this user under way", maxConnections), "try again, with fewer at once"))
		return
	}
	defer d.connections.leave(ticket)

	req, err := c.readRequest()
	if why, explained := errors.AsType[*fault.Error](err); explained && d.upgraded() {
		// A later plugin could not read our reply, but takes silence as its cue to start a daemon.
		d.leave(errUpgraded)
		<-d.released
	} else if explained {
		refuse(why)
	}
	if err != nil {
		return
	}
	d.connections.working(ticket)
	d.lastRequest.Store(time.Now().UnixNano())
	if req.Op != api.OpStop && d.upgraded() {
		d.leave(errUpgraded)
		<-d.released
		c.Tell(&ipc.Response{Kind: ipc.Restart})
		return
	}
	reply := d.agent.Handle(d.serving, peer, req, c)
	if d.serving.Err() != nil && reply.Err != nil {
		reply = &ipc.Response{Kind: ipc.Restart}
	}
	c.Tell(reply)
	if req.Op == api.OpStop && reply.Err == nil {
		conn.holdUntilExit()
		d.leave(errStopped)
	}
}

// requester is the [agent.Requester] at the other end of a connection.
type requester struct {
	conn   *conn
	frames ipc.Reader
}

func (c *requester) readRequest() (*ipc.Request, error) {
	c.conn.readDeadline = time.Now().Add(ioTimeout)
	body, err := c.frames.ReadFrame()
	if err != nil {
		return nil, err
	}
	// The buffer is the worker's, and a fetch may read on after the worker has left.
	c.frames.Buffer = append([]byte(nil), c.frames.Buffer...)
	return ipc.DecodeRequest(body)
}

// Tell has nobody to report a failure to.
func (c *requester) Tell(message *ipc.Response) {
	_ = c.conn.send(message.Encode(), ioTimeout)
}

func (c *requester) Run(ctx context.Context, order *ipc.Response) (*ipc.Response, error) {
	c.Tell(order)
	c.conn.readDeadline = time.Time{}
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	body, err := c.frames.ReadFrame()
	if err != nil {
		return nil, err
	}
	return ipc.DecodeResponse(body)
}
