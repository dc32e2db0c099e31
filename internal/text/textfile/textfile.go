// Package textfile reads the files that people write and other tools save.
package textfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Read returns a file as UTF-8 without a byte order mark. It refuses a file of
// more than limit bytes, and a pipe or terminal, on which a daemon would hang.
func Read(path string, limit int64) ([]byte, error) {
	if path == os.DevNull {
		return nil, nil
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errors.New("not a regular file")}
	}
	if info.Size() > limit {
		return nil, &fs.PathError{Op: "read", Path: path, Err: fmt.Errorf("larger than the limit of %d MiB", limit>>20)}
	}
	saved, err := io.ReadAll(io.LimitReader(f, limit))
	if err != nil {
		return nil, err
	}
	return Decode(saved)
}

// Decode is [Read] for bytes that are at hand.
func Decode(saved []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	return text, err
}
