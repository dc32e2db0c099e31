package testbed

import "path/filepath"

// Released returns the path of a file that version 1 wrote. testdata/README.md lists them.
func Released(name string) string { return filepath.Join(Root(), "testdata", "v1", name) }
