// Package atomicfile replaces files so that readers see the old or the new.
package atomicfile

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Write replaces the file that path leads to, through any symbolic links. An
// existing file keeps its mode and owner, and a new one gets mode.
func Write(path string, data []byte, mode fs.FileMode) error {
	path = resolve(path)
	old, err := os.Stat(path)
	switch {
	case err == nil && !old.Mode().IsRegular(): // such as /dev/stdout
		return os.WriteFile(path, data, mode)
	case err == nil:
		mode = old.Mode().Perm()
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if cause, ok := errors.AsType[*fs.PathError](err); ok {
		return &fs.PathError{Op: "write", Path: path, Err: cause.Err}
	}
	defer os.Remove(temp.Name())
	if old != nil {
		owner := old.Sys().(*syscall.Stat_t)
		_ = temp.Chown(int(owner.Uid), int(owner.Gid)) // only root can, and only root needs to
	}
	_, err = temp.Write(data)
	if err = errors.Join(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		return err
	}
	return os.Rename(temp.Name(), path)
}

// resolve follows links, the last of which may dangle.
func resolve(path string) string {
	if final, err := filepath.EvalSymlinks(path); err == nil {
		return final
	}
	link, err := os.Readlink(path)
	if err != nil || filepath.Dir(path) == "/dev" {
		return path
	}
	if filepath.IsAbs(link) {
		return link
	}
	return filepath.Join(filepath.Dir(path), link)
}
