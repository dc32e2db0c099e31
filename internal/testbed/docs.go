package testbed

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"testing"
)

// DocPages returns the paths of the README and the manual.
func DocPages(tb testing.TB) []string {
	tb.Helper()
	var pages []string
	check(tb, filepath.WalkDir(filepath.Join(Root(), "docs"), func(path string, _ fs.DirEntry, err error) error {
		if filepath.Ext(path) == ".md" {
			pages = append(pages, path)
		}
		return err
	}))
	return append(pages, filepath.Join(Root(), "README.md"), filepath.Join(Root(), "CONTRIBUTING.md"), filepath.Join(Root(), "SECURITY.md"))
}

// DocBlock is a fenced example.
type DocBlock struct{ Page, Text string }

// DocBlocks returns the examples in one language.
func DocBlocks(tb testing.TB, language string) (blocks []DocBlock) {
	tb.Helper()
	fence := regexp.MustCompile("(?ms)^```" + language + "\n(.*?)^```$")
	for _, page := range DocPages(tb) {
		for _, match := range fence.FindAllStringSubmatch(ReadFile(tb, page), -1) {
			blocks = append(blocks, DocBlock{filepath.Base(page), match[1]})
		}
	}
	return blocks
}
