package sys

import (
	"net"

	"golang.org/x/sys/unix"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// withDescriptor does nothing once the connection is closed.
func withDescriptor(conn *net.UnixConn, use func(fd int)) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

// PeerOf asks the kernel who is at the other end of a connection.
func PeerOf(conn *net.UnixConn) (peer ipc.Peer, err error) {
	err = net.ErrClosed
	withDescriptor(conn, func(fd int) { peer, err = ipc.PeerOf(fd) })
	return peer, err
}

// GroupsOf returns the peer's groups, the primary one first.
func GroupsOf(conn *net.UnixConn) (groups []uint32) {
	withDescriptor(conn, func(fd int) { groups = groupsOf(fd) })
	return groups
}

// HoldUntilExit keeps the connection open for its peer until this process ends.
func HoldUntilExit(conn *net.UnixConn) {
	withDescriptor(conn, func(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) })
}
