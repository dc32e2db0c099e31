package sys

import "golang.org/x/sys/unix"

// groupsOf asks the kernel for the groups of a socket's peer, the primary one
// first. It gives at most 16.
func groupsOf(fd int) []uint32 {
	cred, err := unix.GetsockoptXucred(fd, unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return nil
	}
	return cred.Groups[:cred.Ngroups]
}
