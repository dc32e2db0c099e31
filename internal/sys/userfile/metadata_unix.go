//go:build unix

package userfile

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxAttribute is Linux's limit on an extended attribute, and on their names.
const maxAttribute = 64 << 10

// copyMetadata gives a successor the owner, mode and extended attributes of the
// file at path. Access lists and security labels are among the last.
func copyMetadata(successor *os.File, path string, old fs.FileInfo) error {
	owner := old.Sys().(*syscall.Stat_t)
	if err := errors.Join(successor.Chown(int(owner.Uid), int(owner.Gid)), successor.Chmod(old.Mode().Perm())); err != nil {
		return err
	}
	wanted, value := attributesOf(path), make([]byte, maxAttribute)
	for _, name := range attributesOf(successor.Name()) {
		if !slices.Contains(wanted, name) { // from the directory
			_ = unix.Removexattr(successor.Name(), name) // some are the system's own
		}
	}
	for _, name := range wanted {
		size, err := unix.Getxattr(path, name, value)
		if err == nil {
			err = unix.Setxattr(successor.Name(), name, value[:size], 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func hasOtherNames(_ string, info fs.FileInfo) bool { return info.Sys().(*syscall.Stat_t).Nlink > 1 }

func attributesOf(path string) []string {
	names := make([]byte, maxAttribute)
	size, err := unix.Listxattr(path, names)
	if err != nil { // the file system has none
		return nil
	}
	return strings.FieldsFunc(string(names[:size]), func(r rune) bool { return r == 0 })
}
