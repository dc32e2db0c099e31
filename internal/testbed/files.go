package testbed

import (
	"os"
	"path/filepath"
	"testing"
)

// WriteFile writes a private file and its directories, and returns its path.
// A file that starts with #! is executable.
func WriteFile(tb testing.TB, path, content string) string {
	tb.Helper()
	mode := os.FileMode(0o600)
	if len(content) > 2 && content[:2] == "#!" {
		mode = 0o700
	}
	check(tb, os.MkdirAll(filepath.Dir(path), 0o700))
	check(tb, WriteProgram(path, content, mode))
	return path
}

// ReadFile returns a file's content.
func ReadFile(tb testing.TB, path string) string {
	tb.Helper()
	content, err := os.ReadFile(path)
	check(tb, err)
	return string(content)
}

// WriteProgram writes a file that can be run at once, whatever other tests start meanwhile.
func WriteProgram(path, content string, mode os.FileMode) error {
	return withoutForks(func() error { return os.WriteFile(path, []byte(content), mode) })
}
