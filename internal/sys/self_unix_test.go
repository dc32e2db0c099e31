//go:build unix

package sys

import (
	"os"
	"path/filepath"
	"testing"
)

func TestAHeldProgramOutlivesItsFile(t *testing.T) {
	installed, dir := filepath.Join(t.TempDir(), "kube-credd"), filepath.Join(t.TempDir(), "private")
	if err := os.WriteFile(installed, []byte("this release"), 0o700); err != nil {
		t.Fatal(err)
	}
	p := holdProgram(installed)
	for i := range 3 {
		path, err := p.path(dir)
		if content, _ := os.ReadFile(path); err != nil || string(content) != "this release" || (path == installed) != (i == 0) {
			t.Fatalf("after %d removals, %s holds %q: %v", i, path, content, err)
		}
		_ = os.Remove(path)
	}
}
