package daemon

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/agent"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

const (
	// ioTimeout is how long a client has to send its request or take its answer.
	ioTimeout = 5 * time.Second
	// maxJobRequest bounds a request from another uid, which has no environment.
	maxJobRequest = 256 << 10
)

func (d *daemon) startAccepting(sock *socket) {
	uid := os.Geteuid()
	d.handlers.Go(func() {
		for {
			conn, err := sock.listener.AcceptUnix()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // out of descriptors, most likely
				d.log.Warn("cannot accept a connection", "err", err)
				time.Sleep(100 * time.Millisecond)
				continue
			}
			d.handlers.Go(func() { d.serve(conn, uid) })
		}
	})
}

func (d *daemon) serve(conn *net.UnixConn, ownUID int) {
	defer conn.Close()
	peer, err := peerOf(conn)
	if err != nil {
		return
	}
	c := &client{conn: conn, frames: ipc.Reader{From: conn, Limit: ipc.MaxBody}}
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
	if why, explained := errors.AsType[*fault.Error](err); explained {
		refuse(why)
	}
	if err != nil {
		return
	}
	d.connections.working(ticket)
	d.lastRequest.Store(time.Now().UnixNano())
	if req.Op != agent.OpStop && d.upgraded() {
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
	if req.Op == agent.OpStop && reply.Err == nil {
		holdUntilExit(conn)
		d.leave(errStopped)
	}
}

func peerOf(conn *net.UnixConn) (peer ipc.Peer, err error) {
	raw, err := conn.SyscallConn()
	if err != nil {
		return peer, err
	}
	closed := raw.Control(func(fd uintptr) { peer, err = ipc.PeerOf(int(fd)) })
	return peer, errors.Join(closed, err)
}

// holdUntilExit leaks a descriptor, so that `daemon stop` sees the connection
// end only when the process does.
func holdUntilExit(conn *net.UnixConn) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) {
			if held, err := syscall.Dup(int(fd)); err == nil {
				syscall.CloseOnExec(held)
			}
		})
	}
}

// client is the [agent.Client] at the other end of a connection.
type client struct {
	conn   *net.UnixConn
	frames ipc.Reader
}

func (c *client) readRequest() (*ipc.Request, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(ioTimeout))
	body, err := c.frames.ReadFrame()
	if err != nil {
		return nil, err
	}
	return ipc.DecodeRequest(body)
}

// Tell has nobody to report a failure to.
func (c *client) Tell(message *ipc.Response) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_, _ = c.conn.Write(message.Encode())
}

func (c *client) Run(ctx context.Context, order *ipc.Response) (*ipc.Response, error) {
	c.Tell(order)
	_ = c.conn.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	body, err := c.frames.ReadFrame()
	if err != nil {
		return nil, err
	}
	return ipc.DecodeResponse(body)
}
