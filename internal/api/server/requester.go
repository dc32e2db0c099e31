package server

import (
	"context"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// Requester is the way back to a caller before its answer is ready.
type Requester interface {
	// Tell sends an [ipc.Waiting].
	Tell(notice *ipc.Response)
	// Run sends an order, such as an [ipc.Run], and returns the outcome.
	Run(ctx context.Context, order *ipc.Response) (*ipc.Response, error)
}

// requester is the [Requester] at the other end of a connection.
type requester struct {
	conn   *sys.Conn
	peer   ipc.Peer
	ticket *ticket
	frames ipc.Reader
}

func (c *requester) readRequest() (*ipc.Request, error) {
	_ = c.conn.SetReadDeadline(time.Now().Add(ioTimeout))
	body, err := c.frames.ReadFrame()
	if err != nil {
		return nil, err
	}
	c.frames.Buffer = slices.Clone(c.frames.Buffer) // the first one goes on to the next connection
	return ipc.DecodeRequest(body)
}

// Tell ignores a failure to send, as there is nowhere to report it.
func (c *requester) Tell(message *ipc.Response) {
	_ = c.conn.SetWriteDeadline(time.Now().Add(ioTimeout))
	_, _ = c.conn.Write(message.Encode())
}

func (c *requester) Run(ctx context.Context, order *ipc.Response) (*ipc.Response, error) {
	c.Tell(order)
	_ = c.conn.SetReadDeadline(time.Time{})
	defer context.AfterFunc(ctx, func() { _ = c.conn.Close() })()
	body, err := c.frames.ReadFrame()
	if err != nil {
		return nil, err
	}
	return ipc.DecodeResponse(body)
}
