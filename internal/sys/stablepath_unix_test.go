//go:build unix

package sys

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
)

func TestStablePathOfEachInstaller(t *testing.T) {
	const hash = "0123456789abcdfghijklmnpqrsvwxyz"
	for name, row := range map[string]struct{ program, link, linkTo, path, want string }{
		"plain":               {program: "opt/tool", want: "opt/tool"},
		"Homebrew":            {"brew/Cellar/tool/1.2.0/bin/tool", "brew/bin/tool", "brew/Cellar/tool/1.2.0/bin/tool", "", "brew/bin/tool"},
		"Nix":                 {"nix/store/" + hash + "-tool/bin/tool", "profile", "nix/store/" + hash + "-tool", "profile/bin", "profile/bin/tool"},
		"mise":                {"installs/tool/1.2.0/tool", "installs/tool/latest", "installs/tool/1.2.0", "installs/tool/1.2.0", "installs/tool/latest/tool"},
		"an unpacked archive": {program: "tool_1.2.0_linux/tool", path: "tool_1.2.0_linux"},
		"another on PATH":     {"v1.2/tool", "bin/tool", "", "bin", ""},
	} {
		root := t.TempDir()
		in := func(path string) string { return filepath.Join(root, path) }
		err := errors.Join(os.MkdirAll(filepath.Dir(in(row.program)), 0o700), os.WriteFile(in(row.program), nil, 0o700))
		if row.link != "" {
			err = errors.Join(err, os.MkdirAll(filepath.Dir(in(row.link)), 0o700), os.Symlink(in(row.linkTo), in(row.link)))
		}
		if err != nil {
			t.Fatal(err)
		}
		t.Setenv("PATH", in(row.path))
		if got, stable := StablePath(in(row.program)); stable != (row.want != "") || stable && got != in(row.want) || !stable && got != in(row.program) {
			t.Errorf("%s: %s, %v", name, got, stable)
		}
	}
}
