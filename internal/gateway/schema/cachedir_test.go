package schema

import (
	"bytes"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Half of a chart's CRDs would pass for all of them.
func TestACachedFileIsReadWholeOrNotAtAll(t *testing.T) {
	file, content := CacheFile(filepath.Join(t.TempDir(), "charts", "chart.json")), bytes.Repeat([]byte("crd\n"), 1<<18)
	file.Write(content)
	var writing sync.WaitGroup
	defer writing.Wait()
	writing.Go(func() {
		for range 50 {
			file.Write(content)
		}
	})
	for range 50 {
		if got := file.Read(); got != nil && !bytes.Equal(got, content) {
			t.Fatalf("read %d of %d bytes", len(got), len(content))
		}
	}
}

func TestTheFilesUsedLongestAgoMakeRoom(t *testing.T) {
	dir := t.TempDir()
	named := func(age int) CacheFile { return CacheFile(filepath.Join(dir, strconv.Itoa(age))) }
	for age := maxCacheFiles; age >= 0; age-- {
		named(age).Write([]byte("document"))
		if err := os.Chtimes(string(named(age)), time.Time{}, time.Now().Add(-time.Duration(age)*time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	if entries, _ := os.ReadDir(dir); len(entries) != maxCacheFiles || named(maxCacheFiles).Read() != nil {
		t.Errorf("%d files are kept, the oldest among them: %t", len(entries), named(maxCacheFiles).Read() != nil)
	}
}
