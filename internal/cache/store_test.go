package cache

import (
	"bytes"
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

func open(tb testing.TB, path string) *Cache[string] {
	tb.Helper()
	c := New[string](path, slog.New(slog.DiscardHandler))
	tb.Cleanup(c.Close)
	return c
}

func sealedKey(n byte) Key { return Key{Name: Name{n}, Seal: &[32]byte{n, 1}} }

// get returns what is cached under key, or else fetches value.
func get(tb testing.TB, c *Cache[string], key Key, value string) string {
	tb.Helper()
	item, err := c.Get(tb.Context(), Request[string]{Key: key, Fetch: func(context.Context, *string) (Item[string], error) {
		return Item[string]{Value: value, Expires: time.Now().Add(time.Hour)}, nil
	}})
	if err != nil {
		tb.Fatal(err)
	}
	return item.Value
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func records(c *Cache[string]) (n int) {
	c.store.view(func(b *bolt.Bucket) { n = b.Stats().KeyN })
	return n
}

func TestOnlyTheSecretOpensARecord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	first := open(t, path)
	get(t, first, sealedKey(1), "first-value")
	get(t, first, Key{Name: Name{2}}, "memory-only")
	if n := records(first); n != 1 {
		t.Errorf("%d records on disk, want 1", n)
	}
	first.Close()
	if file, _ := os.ReadFile(path); bytes.Contains(file, []byte("first-value")) {
		t.Error("the value is in the clear")
	}

	second := open(t, path)
	if got := get(t, second, sealedKey(1), "fetched"); got != "first-value" {
		t.Errorf("after a restart: %q", got)
	}
	second.Close()
	if got := get(t, open(t, path), Key{Name: Name{1}, Seal: &[32]byte{7}}, "fetched"); got != "fetched" {
		t.Errorf("with the name but another secret: %q", got)
	}
}

func TestARecordCannotBeMovedOrProlonged(t *testing.T) {
	key := sealedKey(1)
	record := seal(key, header{end: time.Now()}, []byte("value"))
	if _, ok := unseal(Key{Name: Name{2}, Seal: key.Seal}, record); ok {
		t.Error("it opens under another name")
	}
	record[headerSize-3]++
	if _, ok := unseal(key, record); ok {
		t.Error("it opens with another end")
	}
}

func TestDroppedAndExpiredRecordsLeaveTheDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	first := open(t, path)
	for n := range byte(3) {
		get(t, first, sealedKey(n), "value")
	}
	first.Close()

	second := open(t, path)
	if !second.Drop(sealedKey(0), nil) || records(second) != 2 {
		t.Errorf("after a drop: %d records", records(second))
	}
	second.now = func() time.Time { return time.Now().Add(2 * time.Hour) }
	if second.Sweep(); records(second) != 0 {
		t.Errorf("after expiry: %d records", records(second))
	}
}

// fill returns a file large enough to have branch pages.
func fill(tb testing.TB, path string) []byte {
	tb.Helper()
	c := open(tb, path)
	for n := range byte(40) {
		get(tb, c, sealedKey(n), strings.Repeat(strconv.Itoa(int(n)), 500))
	}
	c.Close()
	file, err := os.ReadFile(path)
	must(tb, err)
	return file
}

func TestADamagedFileCostsOnlyAFetch(t *testing.T) {
	dir := t.TempDir()
	whole := fill(t, dir+"/whole.db")
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 120 {
		damaged := bytes.Clone(whole)
		switch page := 4096 * random.IntN(len(whole)/4096); round % 4 {
		case 0:
			damaged = damaged[:random.IntN(len(damaged))]
		case 1:
			clear(damaged[page : page+4096])
		case 2:
			for i := page; i < page+4096; i++ {
				damaged[i] = byte(random.Uint32())
			}
		case 3: // where a page says what it holds
			for page = 0; page < len(damaged); page += 4096 {
				damaged[page+8+random.IntN(60)] ^= byte(random.IntN(3))
			}
		}
		path := filepath.Join(dir, strconv.Itoa(round))
		must(t, os.WriteFile(path, damaged, 0o600))
		c := open(t, path)
		for n := range byte(40) {
			if got := get(t, c, sealedKey(n), "fetched"); got != "fetched" && got != strings.Repeat(strconv.Itoa(int(n)), 500) {
				t.Fatalf("round %d: record %d came back changed", round, n)
			}
		}
		c.Sweep()
		c.Close()
	}
}

func TestAFileThatIsNoDatabaseIsReplaced(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	c := open(t, path)
	must(t, os.WriteFile(path, bytes.Repeat([]byte("later format"), 4096), 0o600))
	wantKept(t, c, path)
}

// wantKept checks that a new record outlasts a restart.
func wantKept(t *testing.T, c *Cache[string], path string) {
	t.Helper()
	get(t, c, sealedKey(1), "kept")
	c.Close()
	if got := get(t, open(t, path), sealedKey(1), "fetched"); got != "kept" {
		t.Errorf("after a restart: %q", got)
	}
}

func TestALaterRecordFormatIsAMiss(t *testing.T) {
	c, key := open(t, filepath.Join(t.TempDir(), "cache.db")), sealedKey(1)
	record := seal(key, header{end: time.Now().Add(time.Hour)}, []byte(`{"value":"later","expires":"2999-01-01T00:00:00Z"}`))
	record[0]++
	c.store.update(func(b *bolt.Bucket) error { return b.Put(key.Name[:], record) })
	if got := get(t, c, key, "fetched"); got != "fetched" {
		t.Errorf("got %q", got)
	}
}

func TestALockedOrUnwritableFileIsDoneWithout(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	holder := open(t, path)
	get(t, holder, sealedKey(1), "the holder's")
	for _, unusable := range []string{path, path + "/not-a-directory/cache.db"} {
		c := open(t, unusable)
		if get(t, c, sealedKey(1), "fetched") != "fetched" || get(t, c, sealedKey(1), "fetched again") != "fetched" {
			t.Errorf("%s: not cached in memory", unusable)
		}
	}
	holder.Close()
	if got := get(t, open(t, path), sealedKey(1), "fetched"); got != "the holder's" {
		t.Errorf("the locked file was disturbed: %q", got)
	}
}
