package sys

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// ReadText returns a file as UTF-8 without a byte order mark. It refuses a file of
// more than limit bytes, and a pipe or terminal, on which a daemon would hang.
func ReadText(path string, limit int64) ([]byte, error) {
	if isNullDevice(path) {
		return nil, nil
	}
	f, err := OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	if info.Size() > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than the limit of %d MiB", limit>>20)}
	}
	saved, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil {
		return nil, err
	}
	return textfile.Decode(saved)
}

// ErrNoReader says that a log is a named pipe that nobody has opened yet.
var ErrNoReader = errors.New("the pipe has no reader")

// OpenLog opens a private file for appending, and never waits for a pipe's reader.
func OpenLog(path string) (*os.File, error) {
	file, err := OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NONBLOCK, 0o600)
	if info, _ := os.Stat(path); errors.Is(err, syscall.ENXIO) && info != nil && info.Mode()&fs.ModeNamedPipe != 0 {
		err = &fs.PathError{Op: "open", Path: path, Err: ErrNoReader}
	}
	return file, err
}

// OpenOwn is [OpenFile] for a file of ours, which may not be a link to another.
func OpenOwn(path string, flags int, mode fs.FileMode) (*os.File, error) {
	return ipc.OpenOwn(path, flags, mode)
}

// OpenFile is [os.OpenFile], and the same on every system: the file can be renamed
// and removed while it is open, and a new one of a private mode is private.
func OpenFile(path string, flags int, mode fs.FileMode) (*os.File, error) {
	return ipc.OpenFile(path, flags, mode)
}

// MakeTempDir makes a directory that only this user can enter, and returns its absolute path.
func MakeTempDir(prefix string) (string, error) {
	dir, err := os.MkdirTemp("", prefix)
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err == nil {
		err = ipc.MakePrivateDir(dir)
	}
	return dir, err
}

// Stamp changes whenever a file does. It is zero for a missing file.
type Stamp struct {
	device, inode     uint64
	size              int64
	modified, changed int64
}

// Settled reports whether another write would get another stamp. Timestamps
// move in ticks of up to 10 ms, or of up to 2 s where they have no fraction.
func (s Stamp) Settled() bool {
	tick := 50 * time.Millisecond
	if s.changed%int64(time.Second) == 0 {
		tick = 2 * time.Second
	}
	return time.Since(time.Unix(0, s.changed)) >= tick
}

// Content leaves out the inode's change time, which a chmod or a new link moves.
func (s Stamp) Content() Stamp {
	s.changed = 0
	return s
}
