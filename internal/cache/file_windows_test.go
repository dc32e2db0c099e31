package cache

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sys"
)

func TestWhatIsForgottenWhileAScannerHasTheFileStaysForgotten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	first := open(t, path)
	get(t, first, sealedKey(1), "forgotten")
	if !sys.IsPrivate(path) {
		t.Error("the file is open to others")
	}
	scanner, err := os.Open(path) // which keeps it from being removed
	must(t, err)
	first.DropAll(false)
	first.Close()
	must(t, scanner.Close())
	if got := get(t, open(t, path), sealedKey(1), "fetched"); got != "fetched" {
		t.Errorf("after a restart: %q", got)
	}
}
