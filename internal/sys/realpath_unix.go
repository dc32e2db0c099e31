//go:build unix

package sys

import "path/filepath"

// RealPath returns the path of an existing file or directory, past all links.
func RealPath(path string) (string, error) { return filepath.EvalSymlinks(path) }
