//go:build unix

package sys

import (
	"os"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// EnterBackground prepares a process that the plugin started there.
func EnterBackground() {
	_, _ = SelfPath() // while its file is still there
	closeStrayFiles()
	NoCoreFile()
}

// NoCoreFile keeps a crash from writing every secret to disk.
func NoCoreFile() { _ = syscall.Setrlimit(syscall.RLIMIT_CORE, &syscall.Rlimit{}) }

// closeStrayFiles closes what the plugin's own caller leaked to it. A CI step
// waits for ever on a pipe that a daemon holds. This process opens everything
// close-on-exec, which tells the two apart.
func closeStrayFiles() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // on macOS, ReadDir stats each entry, and stops at a kqueue
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > ipc.LockFD {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
}
