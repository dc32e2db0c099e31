//go:build unix

package ipc

import (
	"io"
	"os"
	"syscall"
	"time"
)

// OtherUsersShare says that a daemon can serve other users, as a sidecar does.
const OtherUsersShare = true

// Conn is a client's blocking connection.
type Conn struct {
	fd int
	// Deadline bounds each later read and write. Zero means none.
	Deadline time.Time
}

// Dial connects to the socket.
func Dial(path string, deadline time.Time) (*Conn, error) {
	fd, err := newSocket()
	if err != nil {
		return nil, err
	}
	c := &Conn{fd: fd, Deadline: deadline}
	// On Linux a connect waits for room in the backlog, as a write would.
	if _, err := c.timed(syscall.SO_SNDTIMEO, func() (int, error) {
		return 0, syscall.Connect(fd, &syscall.SockaddrUnix{Name: path})
	}); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// Peer identifies the daemon.
func (c *Conn) Peer() (Peer, error) { return PeerOf(c.fd) }

func (c *Conn) Read(p []byte) (int, error) {
	n, err := c.timed(syscall.SO_RCVTIMEO, func() (int, error) { return syscall.Read(c.fd, p) })
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *Conn) write(frame []byte) error {
	for len(frame) > 0 {
		n, err := c.timed(syscall.SO_SNDTIMEO, func() (int, error) { return syscall.Write(c.fd, frame) })
		if err != nil {
			return err
		}
		frame = frame[n:]
	}
	return nil
}

// Close ends the connection.
func (c *Conn) Close() { _ = syscall.Close(c.fd) }

// timed makes a blocking call under the deadline.
func (c *Conn) timed(option int, call func() (int, error)) (int, error) {
	for {
		var limit syscall.Timeval
		if !c.Deadline.IsZero() {
			left := time.Until(c.Deadline)
			if left < time.Microsecond {
				return 0, os.ErrDeadlineExceeded
			}
			limit = syscall.NsecToTimeval(left.Nanoseconds())
		}
		// macOS refuses options once the peer has closed; the call then returns at once.
		_ = syscall.SetsockoptTimeval(c.fd, syscall.SOL_SOCKET, option, &limit)
		n, err := call()
		if err != syscall.EINTR && err != syscall.EAGAIN { //nolint:errorlint // bare system calls return bare errnos
			return max(n, 0), err
		}
	}
}
