//go:build unix

package sys

import (
	"io/fs"
	"net"
	"os"

	"golang.org/x/sys/unix"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// Conn is a server's end of a connection.
type Conn = net.UnixConn

// Listener is a server's hold on its socket.
type Listener struct {
	Claimed  ipc.Claimed
	path     string
	listener *net.UnixListener
	file     fs.FileInfo
}

// Listen takes connections at a claimed socket.
func Listen(path string, claimed ipc.Claimed) (*Listener, error) {
	listener, err := net.FileListener(claimed.Listener)
	if err != nil {
		return nil, err
	}
	file, _ := os.Lstat(path) // if it has gone already, Lost says so
	return &Listener{Claimed: claimed, path: path, listener: listener.(*net.UnixListener), file: file}, nil
}

// Accept fails with [net.ErrClosed] after [Listener.Stop].
func (l *Listener) Accept() (*Conn, error) { return l.listener.AcceptUnix() }

// Stop accepts no more. Clients wait for whoever has the claim next.
func (l *Listener) Stop() { _ = l.listener.Close() }

// Lost reports whether the path no longer leads to this process, as after a clean-up of /tmp.
func (l *Listener) Lost() bool {
	present, err := os.Lstat(l.path)
	return err != nil || l.file == nil || !os.SameFile(present, l.file)
}

// Remove gives up the claim, and leaves no socket. The path goes first, so that no
// caller finds one that refuses it.
func (l *Listener) Remove() {
	if !l.Lost() {
		_ = os.Remove(l.path)
	}
	l.Claimed.Close()
}

// withDescriptor does nothing once the connection is closed.
func withDescriptor(conn *Conn, use func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// PeerOf asks the kernel who is at the other end of a connection.
func PeerOf(conn *Conn) (peer ipc.Peer, err error) {
	err = net.ErrClosed
	withDescriptor(conn, func(fd int) { peer, err = ipc.PeerOf(fd) })
	return peer, err
}

// GroupsOf returns the peer's groups, the primary one first.
func GroupsOf(conn *Conn) (groups []uint32) {
	withDescriptor(conn, func(fd int) { groups = groupsOf(fd) })
	return groups
}

// HoldUntilExit keeps the connection open for its peer until this process ends.
func HoldUntilExit(conn *Conn) {
	withDescriptor(conn, func(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) })
}
