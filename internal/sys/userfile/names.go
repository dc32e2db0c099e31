package userfile

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// maxLinks is the kernel's limit.
const maxLinks = 40

// Names returns path and each name that its symbolic links lead on to, all
// absolute and in real directories. The last is the file's own, which need not
// exist yet.
func Names(path string) ([]string, error) {
	var names []string
	for len(names) <= maxLinks {
		name, err := inRealDirectory(path)
		if err != nil {
			return names, err
		}
		names = append(names, name)
		link, err := os.Readlink(name)
		if err != nil {
			return names, nil //nolint:nilerr // it is no link
		}
		if path = link; !filepath.IsAbs(link) {
			path = filepath.Dir(name) + "/" + link
		}
	}
	return names, syscall.ELOOP
}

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

// workingFile names a working file of ours next to path. The name is always the
// same, so that the next edit clears what a killed one left.
func workingFile(path, purpose string) string {
	sum := sha256.Sum256([]byte(filepath.Base(path)))
	return filepath.Join(filepath.Dir(path), fmt.Sprintf(".kube-cred-%x.%s", sum[:6], purpose))
}
