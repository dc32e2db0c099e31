package schema

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// A cached file is kept until it has been unused for so long, or so many of its kind were used since.
const (
	unusedFor     = 30 * 24 * time.Hour
	maxCacheFiles = 200
)

// CacheFile is one that saves work, and may be lost or damaged. The zero one holds nothing.
type CacheFile string

// CacheFileOf returns the caller's file of this kind and name.
func CacheFileOf(c *caller.Caller, kind, name string) CacheFile {
	return CacheFile(filepath.Join(c.CacheDir(), kind, name))
}

// Read returns nil if there is nothing to read.
func (f CacheFile) Read() []byte {
	if info, err := os.Stat(string(f)); err != nil || !info.Mode().IsRegular() || info.Size() > MaxDocument {
		return nil
	}
	_ = os.Chtimes(string(f), time.Time{}, time.Now())
	content, _ := os.ReadFile(string(f))
	return content
}

// Write names the file only once it is whole. A failure only costs the work again.
func (f CacheFile) Write(content []byte) {
	dir := filepath.Dir(string(f))
	if f == "" || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	makeRoom(dir)
	draft, err := sys.OpenOwn(string(f)+"."+rand.Text(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return
	}
	_, err = draft.Write(content)
	if errors.Join(err, draft.Close()) != nil || os.Rename(draft.Name(), string(f)) != nil {
		_ = os.Remove(draft.Name())
	}
}

func makeRoom(dir string) {
	var files []fs.FileInfo
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, info)
		}
	}
	slices.SortFunc(files, func(a, b fs.FileInfo) int { return b.ModTime().Compare(a.ModTime()) })
	for newer, file := range files {
		if newer >= maxCacheFiles-1 || time.Since(file.ModTime()) > unusedFor {
			_ = os.Remove(filepath.Join(dir, file.Name()))
		}
	}
}
