package userfile

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// Create makes a file under a name that nothing has, such as a backup. The
// error for a name that is taken is [fs.ErrExist].
func Create(path string, data []byte, mode fs.FileMode) error {
	if _, err := os.Lstat(path); err == nil {
		return pathError("write", path, syscall.EEXIST)
	}
	return place(path, data, mode, giveNewName)
}

// Install puts a program at path, or where its links lead. Unlike an edit, it
// always makes a new file, since the old one may be running.
func Install(path string, program []byte) error {
	names, err := Names(path)
	if err != nil {
		return pathError("write", path, err)
	}
	return place(names[len(names)-1], program, 0o755, replaceProgram)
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
	temp, err := writeTemp(filepath.Dir(located), ".kube-cred-", ".new", data, mode)
	if err != nil {
		return pathError("write", path, err)
	}
	defer os.Remove(temp)
	if err = name(temp, located); err == nil {
		syncDirectoryOf(located)
	}
	return pathError("write", path, err)
}

// createFile makes a file that is private from the start, if its mode says so.
func createFile(path string, mode fs.FileMode) (*os.File, error) {
	file, err := sys.OpenOwn(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode)
	if err == nil {
		_ = file.Chmod(mode) // whatever the umask; some file systems have no modes
	}
	return file, err
}

// writeTemp leaves nothing behind if it fails.
func writeTemp(dir, prefix, suffix string, data []byte, mode fs.FileMode) (string, error) {
	file, err := createFile(filepath.Join(dir, fmt.Sprint(prefix, rand.Uint64(), suffix)), mode)
	if err != nil {
		return "", err
	}
	defer file.Close()
	if err := fill(file, data); err != nil {
		_ = os.Remove(file.Name())
		return "", err
	}
	return file.Name(), nil
}
