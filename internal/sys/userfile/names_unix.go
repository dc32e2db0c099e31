//go:build unix

package userfile

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

const streamFlags = os.O_WRONLY | os.O_APPEND

// inRealDirectory cleans nothing before links are followed, because `link/..`
// is not the directory that holds the link.
func inRealDirectory(path string) (string, error) {
	if !filepath.IsAbs(path) {
		current, err := syscall.Getwd()
		if err != nil {
			return "", err
		}
		path = current + "/" + path
	}
	dir, base := filepath.Split(path)
	dir, err := filepath.EvalSymlinks(dir)
	return filepath.Join(dir, base), err
}

func linkTarget(name, link string) string {
	if filepath.IsAbs(link) {
		return link
	}
	return filepath.Dir(name) + "/" + link
}

// fold gives all spellings of a name one form.
func fold(name string) string { return name }

func namesStream(path string) bool {
	return path == "/dev/stdout" || path == "/dev/stderr" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/fd/")
}
