//go:build unix

package sys

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// HasInput waits up to that long for something to read, and reads nothing. macOS
// has no poll for terminals.
func HasInput(file *os.File, wait time.Duration) bool {
	var readable unix.FdSet
	fd, limit := int(file.Fd()), unix.NsecToTimeval(int64(wait))
	readable.Set(fd)
	n, err := unix.Select(fd+1, &readable, nil, nil, &limit)
	return n > 0 || err != nil && !errors.Is(err, unix.EINTR)
}

// EndLine lets a read of a terminal return with the part of a line that it has, and
// reports whether it did. There is no need here: after [HasInput] the line is whole.
func EndLine(*os.File) bool { return false }
