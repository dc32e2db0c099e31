//go:build unix

package sys

import (
	"context"
	"errors"
	"io"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// ReservePort marks a loopback address as this user's, until the result is closed
// or the process ends. Any number of one user's processes can do so at once, and
// nobody else's. It binds the UDP port, which leaves the TCP one free to listen at.
func ReservePort(address string) (io.Closer, error) {
	config := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		var refused error
		err := conn.Control(func(fd uintptr) { refused = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
		return errors.Join(err, refused)
	}}
	return config.ListenPacket(context.Background(), "udp4", address)
}

// ReserveNewPort is [ReservePort], but fails if this user has reserved it too.
func ReserveNewPort(address string) (io.Closer, error) {
	alone, err := net.ListenPacket("udp4", address)
	if err != nil {
		return nil, err
	}
	_ = alone.Close()
	return ReservePort(address)
}
