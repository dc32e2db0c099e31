//go:build unix

package cache

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
)

func TestAPipeInTheFilesPlaceIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	must(t, syscall.Mkfifo(path, 0o600))
	wantKept(t, open(t, path), path)
}

func TestAFileRemovedOrTruncatedWhileOpenIsMadeAgain(t *testing.T) {
	for _, spoil := range []func(string) error{os.Remove, func(path string) error { return os.Truncate(path, 0) }} {
		path := filepath.Join(t.TempDir(), "cache.db")
		c := open(t, path)
		get(t, c, sealedKey(9), "lost")
		must(t, spoil(path))
		wantKept(t, c, path)
	}
}

func TestWhatIsForgottenWhileTheFileIsLockedStaysForgotten(t *testing.T) {
	for name, forget := range map[string]func(*Cache[string]){
		"one": func(c *Cache[string]) { c.Drop(sealedKey(1), nil) },
		"all": func(c *Cache[string]) { c.DropAll(false) },
	} {
		path := filepath.Join(t.TempDir(), "cache.db")
		holder := open(t, path)
		get(t, holder, sealedKey(1), "rejected")
		forget(open(t, path))
		holder.Close()
		if got := get(t, open(t, path), sealedKey(1), "fetched"); got != "fetched" {
			t.Errorf("%s: got %q", name, got)
		}
	}
}
