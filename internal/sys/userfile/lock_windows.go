package userfile

import (
	"errors"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// lockContent locks a placeholder, since a file that is open cannot be replaced.
// It locks the file itself if that will be written in place: for its other
// names, or in a directory where we can make nothing.
func (f *File) lockContent() error {
	placeholder, err := openPlaceholder(workingFile(f.path, "lock"))
	if sys.IsHeldOpen(err) {
		return &BusyError{Path: f.name}
	}
	info, _ := os.Stat(f.path) // nil for a file that is yet to be made
	if err == nil {
		f.locks = append(f.locks, placeholder)
		if info == nil || !hasOtherNames(f.path, info) {
			return nil
		}
	} else if info == nil {
		return pathError("open", f.name, err)
	}
	file, _, err := openRegular(f.path, os.O_RDONLY)
	if err != nil {
		return pathError("open", f.name, err)
	}
	if f.locks = append(f.locks, file); !sys.TryLock(file) {
		return &BusyError{Path: f.name}
	}
	return nil
}

// openPlaceholder shares the file with nobody. Windows removes it when it is
// closed, even by a crash, and denies access to it meanwhile.
func openPlaceholder(path string) (file *os.File, err error) {
	for range 10 {
		file, err = createHandle(path, windows.GENERIC_READ|windows.DELETE, 0, windows.OPEN_ALWAYS, windows.FILE_FLAG_DELETE_ON_CLOSE|windows.FILE_FLAG_OPEN_REPARSE_POINT)
		if !errors.Is(err, fs.ErrPermission) {
			break
		}
		time.Sleep(lockPause)
	}
	return file, err
}

const shareAll = windows.FILE_SHARE_READ | windows.FILE_SHARE_WRITE | windows.FILE_SHARE_DELETE

func createHandle(path string, access, share, disposition, flags uint32) (*os.File, error) {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return nil, err
	}
	handle, err := windows.CreateFile(name, access, share, nil, disposition, flags, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(handle), path), nil
}
