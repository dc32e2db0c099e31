//go:build unix

package logs

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAPipeMayGetItsReaderLater(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	if err := syscall.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := file.Write([]byte("early")); err == nil {
		t.Error("a write with no reader succeeds")
	}
	reader, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer reader.Close()
	if _, err := file.Write([]byte("late")); err != nil {
		t.Error(err)
	}
}
