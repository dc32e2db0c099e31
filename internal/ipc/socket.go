package ipc

import (
	"errors"
	"os"
)

// ErrInUse says that a live process holds the socket.
var ErrInUse = errors.New("the socket is in use")

// Peer is the process at the other end of a socket, on the kernel's word.
type Peer struct {
	// UID is that of [Self] or another. Windows has no such numbers, so it says no more.
	UID int
	// PID is 0 where the peer is in another pid namespace.
	PID int
	// GIDs are its groups, the primary one first. Only a sidecar asks for them.
	GIDs []uint32
}

// Self returns this process as a peer would see it.
func Self() Peer { return Peer{UID: os.Geteuid(), PID: os.Getpid()} }

// Unaccepted is the error of a [Dial] that ran out of time at a known process.
type Unaccepted struct{ Peer Peer }

func (Unaccepted) Error() string { return "it takes no connection" }
func (Unaccepted) Unwrap() error { return os.ErrDeadlineExceeded }

// PersonalSocket returns the path of this user's own daemon.
func PersonalSocket() string { return PersonalSocketOf(os.Getenv) }

// Send writes one frame.
func (c *Conn) Send(frame []byte) error {
	if len(frame) > frameHeader+MaxBody {
		return tooLarge(MaxBody)
	}
	return c.write(frame)
}
