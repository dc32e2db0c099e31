package userfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/sys"
)

const defaultMaxSize = 64 << 20

// Read returns the file's bytes as they are now. The error for a file that is
// not there is [fs.ErrNotExist].
func (f *File) Read() ([]byte, error) {
	content, err := f.readIfPresent()
	if err != nil {
		return nil, pathError("read", f.name, err)
	}
	if f.content, f.known = content, true; content == nil {
		return nil, pathError("read", f.name, syscall.ENOENT)
	}
	return bytes.Clone(content), nil
}

// Save replaces the file's bytes, and keeps the lock. After [ErrChanged], read
// the file again. To save nil where there is no file makes none.
func (f *File) Save(data []byte) error {
	s, err := f.stage(data)
	if err != nil {
		return err
	}
	defer s.discard()
	return s.commit()
}

// readIfPresent returns nil only for a file that does not exist.
func (f *File) readIfPresent() ([]byte, error) {
	file, info, err := openRegular(f.path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	if limit := cmp.Or(f.options.MaxSize, defaultMaxSize); info.Size() > limit {
		return nil, fmt.Errorf("larger than the limit of %d MiB", limit>>20)
	}
	return io.ReadAll(file)
}

func same(a, b []byte) bool { return (a == nil) == (b == nil) && bytes.Equal(a, b) }

// staged is a save that has yet to touch the file.
type staged struct {
	*File
	data []byte
	// successor is nil if the file has to be written in place.
	successor *os.File
}

func (f *File) stage(data []byte) (*staged, error) {
	if !f.known {
		if _, err := f.Read(); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	if data == nil && f.content != nil {
		data = []byte{}
	}
	s := &staged{File: f, data: bytes.Clone(data)}
	old, err := os.Stat(f.path)
	exists := err == nil
	if same(data, f.content) || exists && hasOtherNames(f.path, old) { // a new file would part from its other names
		return s, nil
	}
	name := workingFile(f.path, "new")
	_ = os.Remove(name)
	mode := fs.FileMode(0o600)
	if !exists {
		mode = cmp.Or(f.options.Mode, mode)
	}
	if s.successor, err = createFile(name, mode); err != nil {
		if exists && !sys.IsDiskFull(err) {
			return s, nil
		}
		return nil, pathError("write", f.name, err)
	}
	if exists && copyMetadata(s.successor, f.path, old) != nil {
		s.discard()
		return s, nil //nolint:nilerr // in place, the file keeps all that
	}
	if err := fill(s.successor, data); err != nil {
		s.discard()
		return nil, pathError("write", f.name, err)
	}
	return s, nil
}

func fill(file *os.File, data []byte) error {
	if _, err := file.Write(data); err != nil {
		return err
	}
	return file.Sync()
}

func (s *staged) discard() {
	if s.successor != nil {
		_ = Remove(s.successor.Name())
		_ = s.successor.Close()
		s.successor = nil
	}
}

func (s *staged) commit() error {
	current, err := s.readIfPresent()
	switch {
	case err != nil:
	case !same(current, s.content):
		err = ErrChanged
	case same(current, s.data):
	case s.successor == nil:
		err = overwrite(s.path, current, s.data)
	default:
		if err = s.rename(); err != nil && current != nil && !sys.IsDiskFull(err) && !errors.Is(err, ErrChanged) { // as onto a bind mount
			s.discard()
			err = overwrite(s.path, current, s.data)
		}
	}
	if err == nil {
		s.content = s.data
	}
	return pathError("write", s.name, err)
}
