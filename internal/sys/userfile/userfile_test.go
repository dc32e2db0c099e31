package userfile

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// inDirectoryWith starts the test in a new directory with these names and texts.
func inDirectoryWith(t *testing.T, pairs ...string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for pair := range slices.Chunk(pairs, 2) {
		must(t, os.MkdirAll(filepath.Dir(pair[0]), 0o700))
		must(t, os.WriteFile(pair[0], []byte(pair[1]), 0o640))
	}
}

func wantText(t *testing.T, path, want string) {
	t.Helper()
	if got, err := os.ReadFile(path); err != nil || string(got) != want {
		t.Errorf("%s holds %.80q (%v), want %.80q", path, got, err, want)
	}
}

func wantOnly(t *testing.T, want ...string) {
	t.Helper()
	if got, _ := filepath.Glob("*"); !slices.Equal(got, want) {
		t.Errorf("the directory holds %q, want %q", got, want)
	}
}

func addX(old []byte) ([]byte, error) { return append(old, 'x'), nil }

func soon(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestTheLockOutlastsASave(t *testing.T) {
	inDirectoryWith(t)
	f, err := Lock(t.Context(), "token", Options{})
	must(t, err)
	if _, err := f.Read(); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading no file: %v", err)
	}
	for _, text := range []string{"first", "second"} {
		must(t, f.Save([]byte(text)))
		wantText(t, "token", text)
		if _, err := Lock(soon(t), "token", Options{}); !errors.As(err, new(*BusyError)) {
			t.Errorf("after the %s save, another got the lock: %v", text, err)
		}
	}
	f.Unlock()
	must(t, Edit(t.Context(), "token", Options{}, addX))
	wantOnly(t, "token")
}

func TestAnEditorWithoutALockLosesNothing(t *testing.T) {
	inDirectoryWith(t, "file", "a")
	must(t, Edit(t.Context(), "file", Options{}, func(old []byte) ([]byte, error) {
		if string(old) == "a" {
			must(t, os.WriteFile("file", []byte("b"), 0o600))
		}
		return addX(old)
	}))
	wantText(t, "file", "bx")
	err := Edit(t.Context(), "file", Options{}, func(old []byte) ([]byte, error) {
		return []byte("ours"), os.WriteFile("file", append(old, 'y'), 0o600)
	})
	if !errors.Is(err, ErrChanged) {
		t.Errorf("against an editor that never stops: %v", err)
	}
	wantText(t, "file", "bxyyyyy")
	wantOnly(t, "file")
}

func TestOnlyOurOwnLockFileIsTakenForAbandoned(t *testing.T) {
	inDirectoryWith(t, "file", "", "file.lock", "")
	options := Options{LockFiles: []string{"file.lock", "./file.lock", "absent/file.lock"}}
	if busy, ok := errors.AsType[*BusyError](Edit(soon(t), "file", options, addX)); !ok || filepath.Base(busy.LockFile) != "file.lock" {
		t.Errorf("beside another's lock file: %v", busy)
	}
	wantOnly(t, "file", "file.lock")
	must(t, os.WriteFile("file.lock", []byte(signature), 0o600))
	must(t, Edit(t.Context(), "file", options, addX))
	wantText(t, "file", "x")
	wantOnly(t, "file")
}
