package kubeconfig

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/userfile"
)

const backupSuffix = ".before-kube-cred"

// BackUp keeps a kubeconfig's bytes under a name that no other copy has: beside
// it, or in the user's state directory if its own is read-only.
func BackUp(path string, original []byte) (string, error) {
	name, err := createNumbered(path+backupSuffix, original)
	if sys.IsUnwritable(err) {
		_ = os.MkdirAll(filepath.Dir(backupElsewhere(path)), 0o700) // creating reports a failure
		name, err = createNumbered(backupElsewhere(path), original)
	}
	return name, userfile.Explain(err, "cannot keep a copy of the kubeconfig, so it is unchanged")
}

func createNumbered(first string, data []byte) (string, error) {
	for n, name := 2, first; ; n, name = n+1, first+"."+strconv.Itoa(n) {
		err := userfile.Create(name, data, 0o600)
		if !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
			if earlier, _ := os.ReadFile(name); bytes.Equal(earlier, data) {
				return name, nil
			}
		}
	}
}

func backupElsewhere(path string) string {
	if names, err := userfile.Names(path); err == nil {
		path = names[len(names)-1]
	}
	sum := sha256.Sum256([]byte(path))
	return filepath.Join(caller.Self().StateDir(), fmt.Sprintf("%s-%x%s", filepath.Base(path), sum[:4], backupSuffix))
}

// Backups returns the copies that [BackUp] has made of a kubeconfig, newest first.
func Backups(path string) []string {
	type backup struct {
		path   string
		number int
		info   fs.FileInfo
	}
	firsts := []string{backupElsewhere(path)}
	for _, name := range namesOf(path) {
		firsts = append(firsts, name+backupSuffix)
	}
	var found []backup
	for _, first := range firsts {
		dir, base := filepath.Split(first)
		entries, _ := os.ReadDir(cmp.Or(dir, "."))
		for _, entry := range entries {
			cut := min(len(base), len(entry.Name()))
			rest, isCopy := entry.Name()[cut:], userfile.SameName(entry.Name()[:cut], base)
			number, err := strconv.Atoi(strings.TrimPrefix(cmp.Or(rest, "1"), "."))
			if !isCopy || err != nil {
				continue
			}
			if info, err := entry.Info(); err == nil && !slices.ContainsFunc(found, func(b backup) bool { return os.SameFile(b.info, info) }) {
				found = append(found, backup{dir + entry.Name(), number, info})
			}
		}
	}
	slices.SortFunc(found, func(a, b backup) int {
		return cmp.Or(b.info.ModTime().Compare(a.info.ModTime()), cmp.Compare(b.number, a.number))
	})
	paths := make([]string, len(found))
	for i, b := range found {
		paths[i] = b.path
	}
	return paths
}
