// Package userfile is the one way to change a file that belongs to the user.
// A change is whole or absent, reaches the disk before it is reported, and
// keeps the file's links, mode, owner and attributes. Editors take turns,
// whatever name each has for the file.
//
// [Edit] and [Write] change one file, and [Apply] several together. [Lock] is
// for work between reading and saving, such as spending a refresh token.
//
// A signal that would end the process waits for the locks to be released. A
// process that handles signals itself calls [LeaveSignalsToCaller].
package userfile

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// maxEdits bounds how often [Edit] starts again.
const maxEdits = 5

// ErrChanged says that a program which takes no lock changed the file after it
// was read. Nothing was written.
var ErrChanged = errors.New("another program changed it meanwhile")

var errHeldOpen = errors.New("another program has it open")

// Options say how to treat a file.
type Options struct {
	// Mode is that of a new file. The default is 0600.
	Mode fs.FileMode
	// MaxSize bounds what is read. The default is 64 MiB.
	MaxSize int64
	// LockFiles are those by whose existence another program, such as kubectl,
	// claims the file.
	LockFiles []string
}

// Edit saves what change makes of the file's bytes, which are nil if there is
// no file. It calls change again if the file was changed meanwhile.
func Edit(ctx context.Context, path string, options Options, change func(old []byte) ([]byte, error)) error {
	f, err := Lock(ctx, path, options)
	if err != nil {
		return err
	}
	defer f.Unlock()
	for edits := 1; ; edits++ {
		old, err := f.Read()
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		data, err := change(old)
		if err != nil {
			return err
		}
		if err = f.Save(data); !errors.Is(err, ErrChanged) || edits == maxEdits {
			return err
		}
	}
}

// Write is [Edit] for content that does not depend on the old. mayReplace sees
// a file that is not empty, and its error leaves that file alone. A pipe or
// device, which has nothing to lose, just gets the data.
func Write(ctx context.Context, path string, data []byte, options Options, mayReplace func(old []byte) error) error {
	if IsStream(path) {
		stream, err := os.OpenFile(path, streamFlags, 0)
		if err != nil {
			return err
		}
		_, err = stream.Write(data)
		return errors.Join(err, stream.Close())
	}
	return Edit(ctx, path, options, func(old []byte) ([]byte, error) {
		if len(old) == 0 || mayReplace == nil {
			return data, nil
		}
		return data, mayReplace(old)
	})
}

// IsStream reports whether path is a pipe, a device or one of this process's
// own outputs, even one that the shell has sent to a file.
func IsStream(path string) bool {
	if namesStream(path) {
		return true
	}
	info, err := os.Stat(path)
	return err == nil && !info.Mode().IsRegular() && !info.IsDir()
}

// pathError makes err name the user's file, and not a temporary one.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if cause, ok := err.(*fs.PathError); ok { //nolint:errorlint // an explanation around it is kept
		err = cause.Err
	} else if cause, ok := err.(*os.LinkError); ok { //nolint:errorlint // likewise
		err = cause.Err
	}
	if sys.IsHeldOpen(err) {
		err = errHeldOpen
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
