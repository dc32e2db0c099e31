//go:build unix

package logs

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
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

func TestAFileFollowsItsRotation(t *testing.T) {
	path := filepath.Join(t.TempDir(), "audit.log")
	file, err := OpenFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, step := range []struct {
		line   string
		rotate func() error
	}{
		{"renamed", func() error { return os.Rename(path, path+".1") }},
		{"made anew", func() error { return errors.Join(os.Rename(path, path+".2"), os.WriteFile(path, nil, 0o600)) }},
		{"truncated", func() error { return os.Truncate(path, 0) }},
		{"removed", func() error { return os.Remove(path) }},
	} {
		if err := step.rotate(); err != nil {
			t.Fatal(err)
		}
		if _, err := file.Write([]byte(step.line)); err != nil || testbed.ReadFile(t, path) != step.line {
			t.Errorf("%s: %v", step.line, err)
		}
	}
}
