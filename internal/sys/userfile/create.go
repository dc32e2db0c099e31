package userfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Create makes a file under a name that nothing has, such as a backup. The
// error for a name that is taken is [fs.ErrExist].
func Create(path string, data []byte, mode fs.FileMode) error {
	if _, err := os.Lstat(path); err == nil {
		return pathError("write", path, syscall.EEXIST)
	}
	return place(path, data, mode, func(temp, path string) error {
		err := os.Link(temp, path)
		if err != nil && !errors.Is(err, fs.ErrExist) { // a file system without hard links
			return os.Rename(temp, path)
		}
		return err
	})
}

// Install puts a program at path, or where its links lead. Unlike an edit, it
// always makes a new file, since the old one may be running.
func Install(path string, program []byte) error {
	names, err := Names(path)
	if err != nil {
		return pathError("write", path, err)
	}
	return place(names[len(names)-1], program, 0o755, os.Rename)
}

// place gives a file its name only once it is whole.
func place(path string, data []byte, mode fs.FileMode, name func(temp, path string) error) error {
	located, err := inRealDirectory(path)
	if err != nil {
		return pathError("write", path, err)
	}
	done, err := process.begin()
	if err != nil {
		return err
	}
	defer done()
	temp, err := writeTemp(filepath.Dir(located), ".kube-cred-*.new", data, mode)
	if err != nil {
		return pathError("write", path, err)
	}
	defer os.Remove(temp)
	if err = name(temp, located); err == nil {
		syncDirectoryOf(located)
	}
	return pathError("write", path, err)
}

// writeTemp leaves nothing behind if it fails.
func writeTemp(dir, pattern string, data []byte, mode fs.FileMode) (string, error) {
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_ = file.Chmod(mode) // some file systems have no modes
	if err := fill(file, data); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}

// syncDirectoryOf makes a new name last, on the file systems that need it to.
func syncDirectoryOf(path string) {
	if dir, err := os.Open(filepath.Dir(path)); err == nil {
		_ = dir.Sync()
		_ = dir.Close()
	}
}
