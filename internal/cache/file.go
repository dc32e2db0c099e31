package cache

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// maxFileSize bounds the cache file. One that would pass it is begun anew.
const maxFileSize = 64 << 20

var errLocked = errors.New("another process has locked it")

// openChecked opens a file for bbolt, if it is empty or sound. It takes
// bbolt's lock first, since a file that is being written can look damaged.
func openChecked(path string, flags int, mode fs.FileMode) (*os.File, error) {
	file, err := sys.OpenOwn(path, flags, mode)
	if err != nil {
		return nil, err
	}
	if err := checkFile(file); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

func checkFile(file *os.File) error {
	if !sys.TryLock(file) {
		return errLocked
	}
	info, err := file.Stat()
	switch {
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() > maxFileSize:
		return errUnsound
	case info.Size() == 0:
		return nil
	}
	content := make([]byte, info.Size())
	if _, err := io.ReadFull(file, content); err != nil {
		return err
	}
	return checkPages(content)
}

// unchanged reports whether path still leads to the file as it was seen.
func unchanged(path string, seen fs.FileInfo) bool {
	now, err := os.Lstat(path)
	return err == nil && seen != nil && os.SameFile(now, seen) && now.Size() == seen.Size() && now.ModTime().Equal(seen.ModTime())
}
