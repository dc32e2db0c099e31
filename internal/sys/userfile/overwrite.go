package userfile

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// overwrite changes a file that cannot be replaced by another. A failure puts
// the old bytes back, and a copy of them outlasts a crash.
func overwrite(path string, old, data []byte) error {
	file, _, err := openRegular(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer file.Close()
	rescue := rescueCopy(path, old)
	damaged, err := writeOver(file, len(old), data)
	if err != nil {
		_, undoErr := file.WriteAt(old[:damaged], 0)
		if errors.Join(undoErr, file.Truncate(int64(len(old))), file.Sync()) != nil {
			if rescue == "" {
				return fmt.Errorf("%w; the file may be damaged", err)
			}
			return fmt.Errorf("%w; the file may be damaged, and what it held is in %s", err, rescue)
		}
	}
	if rescue != "" {
		_ = os.Remove(rescue)
	}
	return err
}

// writeOver grows the file first, so that a full disk shows before any old byte
// is lost. damaged counts those that were.
func writeOver(file *os.File, oldSize int, data []byte) (damaged int, err error) {
	shared := min(oldSize, len(data))
	if _, err := file.WriteAt(data[shared:], int64(shared)); err != nil {
		return 0, err
	}
	if err := file.Sync(); err != nil {
		return 0, err
	}
	if damaged, err := file.Write(data[:shared]); err != nil {
		return damaged, err
	}
	return oldSize, errors.Join(file.Truncate(int64(len(data))), file.Sync())
}

// rescueCopy returns "" if there is no room for one anywhere.
func rescueCopy(path string, old []byte) string {
	for _, dir := range []string{filepath.Dir(path), os.TempDir()} {
		if name, err := writeTemp(dir, filepath.Base(path)+".kube-cred-rescue-", "", old, 0o600); err == nil {
			return name
		}
	}
	return ""
}
