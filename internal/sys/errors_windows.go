package sys

import (
	"errors"
	"io/fs"
	"slices"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// IsMissing reports whether there is no such file, even because none could have that name.
func IsMissing(err error) bool {
	return isAny(err, fs.ErrNotExist, windows.ERROR_DIRECTORY, windows.ERROR_INVALID_NAME, windows.ERROR_INVALID_DRIVE)
}

// IsDiskFull reports whether a write ran out of space or quota.
func IsDiskFull(err error) bool {
	return isAny(err, windows.ERROR_DISK_FULL, windows.ERROR_HANDLE_DISK_FULL, windows.ERROR_DISK_QUOTA_EXCEEDED)
}

// IsUnwritable reports whether a write was not allowed, to this user or to anyone.
func IsUnwritable(err error) bool { return isAny(err, fs.ErrPermission, windows.ERROR_WRITE_PROTECT) }

// IsNobodyListening reports whether a connection was refused.
func IsNobodyListening(err error) bool {
	return isAny(err, windows.WSAECONNREFUSED, windows.ERROR_CONNECTION_REFUSED, syscall.ECONNREFUSED)
}

// IsPortTaken reports whether another program listens there, or Hyper-V has reserved it.
func IsPortTaken(err error) bool { return isAny(err, windows.WSAEADDRINUSE, windows.WSAEACCES) }

// IsHeldOpen reports whether another program has the file, and does not share it.
func IsHeldOpen(err error) bool { return ipc.IsHeldOpen(err) }
