package shared

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// ioTimeout is how long the plugin has to send its request or take its answer.
const ioTimeout = 5 * time.Second

// control is the unix socket on which the plugin asks.
type control struct {
	path     string
	answered chan struct{}
	once     sync.Once
	// stop ends the process, once the request for that has its answer.
	stop func()

	mu       sync.Mutex
	claimed  ipc.Claimed
	listener net.Listener
	file     fs.FileInfo
	answer   func(*ipc.Request) *ipc.Response
}

// inherit takes over the socket that the plugin claimed.
func inherit(path string) (*control, error) {
	sys.EnterBackground()
	c := &control{path: path, answered: make(chan struct{})}
	return c, c.adopt(ipc.Inherited(path))
}

func (c *control) adopt(claimed ipc.Claimed) (err error) {
	c.claimed = claimed
	c.file, _ = os.Lstat(c.path) // if it has gone already, restore makes it again
	c.listener, err = net.FileListener(claimed.Listener)
	return err
}

func (c *control) isListed() bool {
	present, err := os.Lstat(c.path)
	return err == nil && c.file != nil && os.SameFile(present, c.file)
}

// restore makes the socket again after a clean-up of /tmp. Without it, this
// process would hold a port for which nobody could get a token.
func (c *control) restore() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isListed() || ipc.MakePrivateDir(ipc.Dir(c.path)) != nil {
		return
	}
	if claimed, err := ipc.Claim(c.path, 0o600); err == nil {
		_ = c.listener.Close()
		c.claimed.Close()
		if c.adopt(claimed) == nil {
			go c.accept(c.listener)
		}
	}
}

func (c *control) close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.isListed() {
		_ = os.Remove(c.path)
	}
	_ = c.listener.Close()
	c.claimed.Close()
}

func (c *control) serve(answer func(*ipc.Request) *ipc.Response) {
	c.mu.Lock()
	c.answer = answer
	listener := c.listener
	c.mu.Unlock()
	c.accept(listener)
}

func (c *control) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // out of descriptors, most likely
			time.Sleep(100 * time.Millisecond)
			continue
		}
		go c.exchange(conn.(*net.UnixConn))
	}
}

func (c *control) exchange(conn *net.UnixConn) {
	peer, err := sys.PeerOf(conn)
	_ = conn.SetDeadline(time.Now().Add(ioTimeout))
	body, readErr := (&ipc.Reader{From: conn, Limit: ipc.MaxBody}).ReadFrame()
	req, decodeErr := ipc.DecodeRequest(body)
	if errors.Join(err, readErr, decodeErr) != nil || peer.UID != ipc.Self().UID {
		_ = conn.Close()
		return
	}
	reply := c.answer(req)
	_ = conn.SetDeadline(time.Now().Add(ioTimeout))
	_, _ = conn.Write(reply.Encode()) // a plugin that has left needs nothing
	c.once.Do(func() { close(c.answered) })
	if req.Op == api.OpStop {
		c.stop()
		time.Sleep(time.Minute) // `gateway stop` waits for the connection to end with the process
	}
	_ = conn.Close()
}

func (c *control) awaitFirstAnswer(ctx context.Context) {
	select {
	case <-c.answered:
	case <-ctx.Done():
	case <-time.After(ioTimeout):
	}
}
