package schema

import (
	"os"
	"path/filepath"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// unusedFor is how long a cached file is kept.
const unusedFor = 30 * 24 * time.Hour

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

// Write also removes the files beside it that have long been unused. A failure only costs the work again.
func (f CacheFile) Write(content []byte) {
	dir := filepath.Dir(string(f))
	if f == "" || os.MkdirAll(dir, 0o700) != nil {
		return
	}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > unusedFor {
			_ = os.Remove(filepath.Join(dir, entry.Name()))
		}
	}
	_ = os.WriteFile(string(f), content, 0o600)
}
