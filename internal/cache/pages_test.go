package cache

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

// eachPage calls change with the id and bytes of every page of a kind.
func eachPage(t *testing.T, file []byte, kind uint16, change func(id uint64, page []byte)) {
	t.Helper()
	size, found := os.Getpagesize(), false
	for id := 2; id < len(file)/size; id++ {
		if page := file[id*size:]; binary.NativeEndian.Uint16(page[8:]) == kind && binary.NativeEndian.Uint64(page) == uint64(id) {
			change(uint64(id), page)
			found = true
		}
	}
	if !found {
		t.Fatalf("the file has no page of kind %#x", kind)
	}
}

// Left to bbolt, each of these ends the process or takes all its memory.
func TestDamageThatRecoverCannotCatch(t *testing.T) {
	order := binary.NativeEndian
	for name, damage := range map[string]struct {
		kind   uint16
		change func(id uint64, page []byte)
	}{
		"a branch that leads to itself": {0x01, func(id uint64, page []byte) { order.PutUint64(page[24:], id) }},
		"a freelist of terabytes": {0x10, func(_ uint64, page []byte) {
			order.PutUint16(page[10:], 0xFFFF)
			order.PutUint64(page[16:], 1<<40)
		}},
		"a page that overflows for ever": {0x02, func(_ uint64, page []byte) { order.PutUint32(page[12:], 1<<32-1) }},
	} {
		for _, when := range []string{"between runs", "while open"} {
			t.Run(name+" "+when, func(t *testing.T) {
				path := filepath.Join(t.TempDir(), "cache.db")
				file := fill(t, path)
				c := open(t, path)
				if when == "while open" {
					get(t, c, sealedKey(39), "unused")
				}
				eachPage(t, file, damage.kind, damage.change)
				inPlace, err := os.OpenFile(path, os.O_WRONLY, 0) // Windows truncates no file that is mapped
				must(t, err)
				_, err = inPlace.Write(file)
				must(t, errors.Join(err, inPlace.Close()))
				must(t, os.Chtimes(path, time.Time{}, time.Now().Add(time.Second))) // whatever the clock's grain
				if got := get(t, c, sealedKey(0), "fetched"); got != "fetched" {
					t.Error("a record was read from the damaged file")
				}
				c.Sweep()
				c.Close()
				if got := get(t, open(t, path), sealedKey(0), "fetched again"); got != "fetched" {
					t.Errorf("after a restart: %q", got)
				}
			})
		}
	}
}
func TestTheFileGoesWithItsLastRecord(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	c := open(t, path)
	get(t, c, sealedKey(1), "value")
	c.DropAll(false)
	if _, err := os.Stat(path); err == nil {
		t.Error("the file is still there")
	}
}

func TestAnAbandonedFetchIsNoOutage(t *testing.T) {
	inBubble(t, func(c harness) {
		req := (&source{life: time.Minute, grace: time.Hour}).request(1)
		c.wants(req, 1, 0)
		time.Sleep(2 * time.Minute)
		req.Fetch = func(context.Context, *int64) (Item[int64], error) { return Item[int64]{}, ErrAbandoned }
		c.fails(req, ErrAbandoned)
	})
}

func TestWhateverBoltWritesIsSound(t *testing.T) {
	path := filepath.Join(t.TempDir(), "cache.db")
	c, random := open(t, path), rand.New(rand.NewPCG(3, 4))
	for round := range 400 {
		c.store.update(func(records *bolt.Bucket) error {
			for range random.IntN(1 + round%40) {
				name := Name{byte(random.IntN(256)), byte(random.IntN(3))}
				if random.IntN(400) < round { // the tree grows, then shrinks
					must(t, records.Delete(name[:]))
				} else {
					must(t, records.Put(name[:], []byte(strings.Repeat("x", random.IntN(1<<random.IntN(14))))))
				}
			}
			return nil
		})
		file, err := os.ReadFile(path)
		must(t, err)
		if err := checkPages(file); err != nil {
			t.Fatalf("round %d: %v", round, err)
		}
	}
}

// FuzzCacheFile changes two bytes of a file, and then uses it in every way.
func FuzzCacheFile(f *testing.F) {
	whole := fill(f, filepath.Join(f.TempDir(), "cache.db"))
	f.Add(uint8(5), uint8(24), byte(5), uint8(9), uint8(10), byte(0xFF))
	f.Fuzz(func(t *testing.T, page1, at1 uint8, to1 byte, page2, at2 uint8, to2 byte) {
		path, file := filepath.Join(t.TempDir(), "cache.db"), bytes.Clone(whole)
		file[(int(page1)*os.Getpagesize()+int(at1))%len(file)] = to1
		file[(int(page2)*os.Getpagesize()+int(at2))%len(file)] = to2
		must(t, os.WriteFile(path, file, 0o600))
		c := open(t, path)
		for n := range byte(20) {
			c.Drop(sealedKey(2*n), nil)
			if got := get(t, c, sealedKey(2*n), "fetched"); got != "fetched" {
				t.Fatalf("record %d came back", 2*n)
			}
		}
		c.Sweep()
	})
}
