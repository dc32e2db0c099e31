package logs

import (
	"errors"
	"io/fs"
	"os"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// File appends to whatever file has its path at the time, so a log may be
// rotated by renaming or removing it. One goroutine may write at a time.
type File struct {
	path   string
	file   *os.File
	opened fs.FileInfo
}

// OpenFile creates the file if need be. A named pipe may get its reader later.
func OpenFile(path string) (*File, error) {
	f := &File{path: path}
	if err := f.reopen(); err != nil && !errors.Is(err, sys.ErrNoReader) {
		return nil, err
	}
	return f, nil
}

func (f *File) Write(text []byte) (int, error) {
	if present, err := os.Stat(f.path); err != nil || f.file == nil || !os.SameFile(present, f.opened) {
		if err := f.reopen(); err != nil {
			return 0, err
		}
	}
	return f.file.Write(text)
}

func (f *File) reopen() error {
	_ = f.file.Close() // first, since Windows may keep a removed file's name until then
	f.file = nil
	file, err := sys.OpenLog(f.path)
	if err != nil {
		return err
	}
	opened, err := file.Stat()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	f.file, f.opened = file, opened
	return nil
}
