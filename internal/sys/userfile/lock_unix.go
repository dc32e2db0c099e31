//go:build unix

package userfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// lockContent locks the file itself, which all of its names share. For a file
// that is yet to be made, it locks a placeholder.
func (f *File) lockContent() error {
	path := f.path
	file, _, err := openRegular(path, os.O_RDWR) // NFS locks only what is open for writing
	if err != nil {
		file, _, err = openRegular(path, os.O_RDONLY)
	}
	absent := errors.Is(err, fs.ErrNotExist)
	if absent {
		path = workingFile(f.path, "lock")
		file, _, err = openRegular(path, os.O_RDWR|os.O_CREATE|syscall.O_NOFOLLOW)
	}
	if err != nil {
		return pathError("open", f.name, err)
	}
	f.locks = append(f.locks, file)
	if !sys.TryLock(file) || !isAt(file, path) { // its last holder may have replaced it
		return &BusyError{Path: f.name}
	}
	if absent {
		f.lockFiles = append(f.lockFiles, path)
		if _, err := os.Lstat(f.path); err == nil {
			return &BusyError{Path: f.name}
		}
	}
	return nil
}
