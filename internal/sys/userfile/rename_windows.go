package userfile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// isInUse allows for a rename onto an open file, which is denied without a reason.
func isInUse(err error) bool { return sys.IsHeldOpen(err) || errors.Is(err, fs.ErrPermission) }

// rename replaces a read-only file too, as other systems do. The successor is read-only in its turn.
func (s *staged) rename() error {
	if info, err := os.Stat(s.path); err == nil && info.Mode()&0o200 == 0 && os.Chmod(s.path, 0o600) == nil {
		defer os.Chmod(s.path, 0o400) //nolint:errcheck // it has just worked
	}
	_ = s.successor.Close() // or it would keep out readers that share with no writer
	err := ipc.RetryWhile(isInUse, func() error {
		err := move(s.successor.Name(), s.path, windows.MOVEFILE_REPLACE_EXISTING)
		if err != nil { // whoever has it open may be writing
			if current, err := s.readIfPresent(); err == nil && !same(current, s.content) {
				return ErrChanged
			}
		}
		return err
	})
	if err == nil {
		s.successor = nil
	}
	return err
}

func giveNewName(temp, path string) error {
	return ipc.RetryWhile(isInUse, func() error { return move(temp, path, 0) })
}

// Remove is [os.Remove], and waits a little for a file that is held open.
func Remove(path string) error {
	return ipc.RetryWhile(sys.IsHeldOpen, func() error { return os.Remove(path) })
}

// replaceProgram moves a running program aside, which Windows allows. The next
// installation removes it.
func replaceProgram(temp, path string) error {
	dir, prefix := filepath.Split(workingFile(path, "old-"))
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), prefix) {
			_ = os.Remove(dir + entry.Name()) // unless it still runs
		}
	}
	err := move(temp, path, windows.MOVEFILE_REPLACE_EXISTING)
	if info, absent := os.Stat(path); !isInUse(err) || absent != nil || info.IsDir() {
		return err
	}
	aside := dir + prefix + rand.Text()
	if err := giveNewName(path, aside); err != nil {
		return err
	}
	if err := giveNewName(temp, path); err != nil {
		_ = giveNewName(aside, path)
		return err
	}
	return nil
}

func move(from, to string, flags uint32) error {
	oldName, oldErr := windows.UTF16PtrFromString(from)
	newName, newErr := windows.UTF16PtrFromString(to)
	if err := cmp.Or(oldErr, newErr); err != nil {
		return err
	}
	return windows.MoveFileEx(oldName, newName, flags|windows.MOVEFILE_WRITE_THROUGH)
}

// syncDirectoryOf has nothing to do, since [move] writes through.
func syncDirectoryOf(string) {}
