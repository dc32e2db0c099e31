package ipc

import (
	"syscall"
	"unsafe"
)

// maxSocketPath is what fits in a sockaddr_un.
const maxSocketPath = 103

// From <sys/un.h>.
const (
	solLocal      = 0
	localPeerCred = 1
	localPeerPID  = 2
)

// xucred is from <sys/ucred.h>.
type xucred struct {
	version uint32
	uid     uint32
	_       int16
	_       [16]uint32
}

func newSocket() (int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fd, err := syscall.Socket(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fd)
	}
	return fd, err
}

// PeerOf asks the kernel who is at the other end of a connected socket.
func PeerOf(fd int) (Peer, error) {
	var cred xucred
	size := uint32(unsafe.Sizeof(cred))
	// Package syscall has no wrapper for this option, and the plugin links nothing else.
	if _, _, errno := syscall.Syscall6(syscall.SYS_GETSOCKOPT, uintptr(fd), solLocal, localPeerCred,
		uintptr(unsafe.Pointer(&cred)), uintptr(unsafe.Pointer(&size)), 0); errno != 0 {
		return Peer{}, errno
	}
	if cred.version != 0 {
		return Peer{}, syscall.EPROTONOSUPPORT
	}
	pid, _ := syscall.GetsockoptInt(fd, solLocal, localPeerPID) // only the audit log uses it
	return Peer{UID: int(cred.uid), PID: max(pid, 0)}, nil
}
