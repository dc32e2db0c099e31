package daemon

import (
	"errors"
	"io"
	"os"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// conn is an accepted connection. The usual call never has to wait, so it joins
// Go's poller, with its timers and extra system calls, only once it would block.
//
// One goroutine reads at a time. Any may send or close.
type conn struct {
	fd           int
	readDeadline time.Time

	// sending keeps frames whole.
	sending sync.Mutex
	// mu keeps fd from being closed, and reused, under a direct call.
	mu     sync.Mutex
	polled *os.File
	closed bool
}

// direct tries a call on the bare descriptor. If that would block, or has done
// before, it returns the file to wait on instead.
func (c *conn) direct(call func(fd int, p []byte) (int, error), p []byte) (int, *os.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return 0, nil, os.ErrClosed
	}
	if c.polled == nil {
		n, err := call(c.fd, p)
		if !errors.Is(err, syscall.EAGAIN) && !errors.Is(err, syscall.EINTR) {
			return max(n, 0), nil, err
		}
		c.polled = os.NewFile(uintptr(c.fd), "connection")
	}
	return 0, c.polled, nil
}

func (c *conn) Read(p []byte) (int, error) {
	n, polled, err := c.direct(syscall.Read, p)
	if polled != nil {
		_ = polled.SetReadDeadline(c.readDeadline)
		return polled.Read(p)
	}
	if n == 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

func (c *conn) send(frame []byte, timeout time.Duration) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	for len(frame) > 0 {
		n, polled, err := c.direct(syscall.Write, frame)
		if polled != nil {
			_ = polled.SetWriteDeadline(time.Now().Add(timeout))
			n, err = polled.Write(frame)
		}
		if err != nil {
			return err
		}
		frame = frame[n:]
	}
	return nil
}

func (c *conn) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return nil
	}
	if c.closed = true; c.polled != nil {
		return c.polled.Close()
	}
	return syscall.Close(c.fd)
}

// holdUntilExit leaks a descriptor, so that `daemon stop` sees the connection
// end only when the process does.
func (c *conn) holdUntilExit() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closed {
		_, _ = unix.FcntlInt(uintptr(c.fd), unix.F_DUPFD_CLOEXEC, 0)
	}
}
