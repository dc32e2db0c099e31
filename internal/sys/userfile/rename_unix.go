//go:build unix

package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// rename hands the lock on to the successor before anyone can find it.
func (s *staged) rename() error {
	sys.TryLock(s.successor)
	if err := os.Rename(s.successor.Name(), s.path); err != nil {
		return err
	}
	s.locks, s.successor = append(s.locks, s.successor), nil
	syncDirectoryOf(s.path)
	return nil
}

func giveNewName(temp, path string) error {
	err := os.Link(temp, path)
	if err != nil && !errors.Is(err, fs.ErrExist) { // a file system without hard links
		return os.Rename(temp, path)
	}
	return err
}

// Remove is [os.Remove].
func Remove(path string) error { return os.Remove(path) }

func replaceProgram(temp, path string) error { return os.Rename(temp, path) }

// syncDirectoryOf makes a new name last, on the file systems that need it to.
func syncDirectoryOf(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
