package sys

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"testing"
)

// A hard link stands in for Scoop's junction, which Wine cannot make.
func TestStablePathOfEachInstaller(t *testing.T) {
	for name, row := range map[string]struct{ program, link, want string }{
		"plain":               {program: `Program Files\tool\tool.exe`, want: `Program Files\tool\tool.exe`},
		"Scoop":               {`apps\tool\1.2.0\tool.exe`, `apps\tool\current\tool.exe`, `apps\tool\current\tool.exe`},
		"an unpacked archive": {program: `tool_1.2.0_windows\tool.exe`},
		"a version alone":     {program: `tool\1.2.0\tool.exe`},
	} {
		root := t.TempDir()
		in := func(path string) string { return filepath.Join(root, path) }
		var err error
		for _, file := range []string{in(row.program), in(`shims\tool.exe`)} { // a shim is another program
			err = errors.Join(err, os.MkdirAll(filepath.Dir(file), 0o700), os.WriteFile(file, nil, 0o700))
		}
		if row.link != "" {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(in(row.link)), 0o700), os.Link(in(row.program), in(row.link)))
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", in("shims"))
		if got, stable := StablePath(in(row.program)); stable != (row.want != "") || got != in(cmp.Or(row.want, row.program)) {
			t.Errorf("%s: %s, %v", name, got, stable)
		}
	}
}
