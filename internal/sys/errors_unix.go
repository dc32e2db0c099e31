//go:build unix

package sys

import (
	"errors"
	"io/fs"
	"syscall"
)

// IsMissing reports whether there is no such file, even because its directory is a file.
func IsMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// IsDiskFull reports whether a write ran out of space or quota.
func IsDiskFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// IsUnwritable reports whether a write was not allowed, to this user or to anyone.
func IsUnwritable(err error) bool {
	return errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS)
}

// IsNobodyListening reports whether a connection was refused.
func IsNobodyListening(err error) bool { return errors.Is(err, syscall.ECONNREFUSED) }

// IsPortTaken reports whether another program listens there.
func IsPortTaken(err error) bool { return errors.Is(err, syscall.EADDRINUSE) }

// IsHeldOpen reports whether another program has the file, and does not share it.
func IsHeldOpen(error) bool { return false }
