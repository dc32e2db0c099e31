package target

import (
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// A source is a folder and a line in the catalog, so nothing else may test for
// its name. Two names are also everyday words, of YAML and of help.
func TestNoSourceIsNamedOutsideItsFolder(t *testing.T) {
	names := slices.DeleteFunc(SourceNames(), func(name string) bool { return name == "file" || name == "exec" })
	err := filepath.WalkDir(filepath.Join(testbed.Root(), "internal"), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.Name() == "sources" || entry.Name() == "rules" || entry.Name() == "testbed":
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		text := testbed.ReadFile(t, path)
		for _, name := range append(names, "vault-") {
			if strings.Contains(text, strconv.Quote(name)) {
				t.Errorf("%s names the source %s", path, name)
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
