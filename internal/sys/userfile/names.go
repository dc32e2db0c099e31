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
		path = linkTarget(name, link)
	}
	return names, syscall.ELOOP
}

// workingFile names a working file of ours next to path. The name is always the
// same, so that the next edit clears what a killed one left.
func workingFile(path, purpose string) string {
	sum := sha256.Sum256([]byte(fold(filepath.Base(path))))
	return filepath.Join(filepath.Dir(path), fmt.Sprintf(".kube-cred-%x.%s", sum[:6], purpose))
}
