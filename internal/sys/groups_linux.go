package sys

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// groupsOf asks the kernel for the groups that a socket's peer had when it
// connected, the primary one first. Before Linux 4.13 that is the only one.
func groupsOf(fd int) []uint32 {
	cred, err := unix.GetsockoptUcred(fd, unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return nil
	}
	for room := uint32(32); ; {
		groups, size := make([]uint32, 1+room), 4*room
		groups[0] = cred.Gid
		// Package unix has no wrapper for an option that is a list.
		_, _, errno := unix.Syscall6(unix.SYS_GETSOCKOPT, uintptr(fd), unix.SOL_SOCKET, unix.SO_PEERGROUPS, uintptr(unsafe.Pointer(&groups[1])), uintptr(unsafe.Pointer(&size)), 0)
		switch {
		case errno == 0:
			return groups[:1+size/4]
		case errno != unix.ERANGE || size/4 <= room:
			return groups[:1]
		}
		room = size / 4
	}
}
