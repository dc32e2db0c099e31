package cache

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
)

const (
	// reopenDelay is how long a file that could not be used is left alone.
	reopenDelay = 5 * time.Second
	closeWait   = 200 * time.Millisecond
)

var bucketName = []byte("v1")

// store keeps sealed records in bbolt. It reports no errors: a file that is
// locked or unwritable is done without, and a damaged one is replaced.
type store struct {
	// path is empty once closed, or if nothing is to be stored.
	path string
	log  *slog.Logger
	db   *bolt.DB
	// seen is the file as the latest transaction left it.
	seen fs.FileInfo
	// openAt is when to try again to open the file.
	openAt time.Time
	// sweepAt is the earliest end among the records.
	sweepAt time.Time
}

func (s *store) load(key Key) (plain []byte) {
	if key.Seal == nil {
		return nil
	}
	s.view(func(records *bolt.Bucket) {
		if record := records.Get(key.Name[:]); record != nil {
			var ok bool
			if plain, ok = unseal(key, record); !ok {
				s.log.Warn("a cache record is unreadable, and will be fetched again")
			}
		}
	})
	return plain
}

func (s *store) save(key Key, h header, plain []byte) {
	s.update(func(records *bolt.Bucket) error { return records.Put(key.Name[:], seal(key, h, plain)) })
	if h.end.Before(s.sweepAt) {
		s.sweepAt = h.end
	}
}

func (s *store) delete(name Name) {
	var present bool
	s.view(func(records *bolt.Bucket) { present = records.Get(name[:]) != nil })
	if present {
		s.update(func(records *bolt.Bucket) error { return records.Delete(name[:]) })
	}
	s.discardIfClosed()
}

// deleteAll spares the unrepeatable records, unless told not to.
func (s *store) deleteAll(unrepeatable bool) {
	s.prune(func(h header) bool { return unrepeatable || !h.unrepeatable })
	s.discardIfClosed()
}

// discardIfClosed follows a deletion. If the file could not be opened for that,
// the record would come back once it can.
func (s *store) discardIfClosed() {
	if s.db == nil {
		s.discard()
	}
}

// discard reports whether it removed the file. Windows removes none that is open.
func (s *store) discard() bool {
	if s.db != nil {
		_ = recovering(s.db.Close)
		s.db = nil
	}
	removed := s.path != "" && os.Remove(s.path) == nil
	if removed {
		s.openAt = time.Time{}
	}
	return removed
}

func (s *store) sweep(now time.Time) {
	if !now.Before(s.sweepAt) {
		s.prune(func(h header) bool { return !now.Before(h.end) })
	}
}

// prune removes the unwanted records, unreadable ones and any past MaxEntries.
func (s *store) prune(unwanted func(header) bool) {
	var obsolete [][]byte
	kept := 0
	s.view(func(records *bolt.Bucket) {
		obsolete, kept = nil, 0
		s.sweepAt = time.Now().AddDate(1, 0, 0)
		for cursor, name, record := first(records); name != nil; name, record = cursor.Next() {
			h, ok := parseHeader(record)
			if !ok || unwanted(h) || kept >= MaxEntries && !h.unrepeatable {
				obsolete = append(obsolete, bytes.Clone(name))
				continue
			}
			if kept++; h.end.Before(s.sweepAt) {
				s.sweepAt = h.end
			}
		}
	})
	if len(obsolete) == 0 {
		return
	}
	if kept == 0 && s.discard() { // deleted records would linger in its free pages
		return
	}
	s.update(func(records *bolt.Bucket) (err error) {
		for _, name := range obsolete {
			err = errors.Join(err, records.Delete(name))
		}
		return err
	})
}

func first(records *bolt.Bucket) (cursor *bolt.Cursor, name, record []byte) {
	cursor = records.Cursor()
	name, record = cursor.First()
	return cursor, name, record
}

func (s *store) view(read func(*bolt.Bucket)) {
	if s.db == nil {
		if _, err := os.Stat(s.path); err != nil {
			return // only a write creates the file
		}
	}
	s.use(func() error {
		return s.db.View(func(tx *bolt.Tx) error {
			if records := tx.Bucket(bucketName); records != nil {
				read(records)
			}
			return nil
		})
	})
}

func (s *store) update(write func(*bolt.Bucket) error) {
	s.use(func() error {
		return s.db.Update(func(tx *bolt.Tx) error {
			records, err := tx.CreateBucketIfNotExists(bucketName)
			if err != nil {
				return err
			}
			return write(records)
		})
	})
}

// use runs a transaction. If the file turns out to be damaged, it runs it once
// more on a new one.
func (s *store) use(transaction func() error) {
	for range 2 {
		if s.path == "" || s.db == nil && time.Now().Before(s.openAt) {
			return
		}
		err := recovering(func() error {
			if err := s.open(); err != nil {
				return err
			}
			return transaction()
		})
		if err == nil {
			s.seen, _ = os.Lstat(s.path)
			return
		}
		s.log.Warn("the cache file is unusable", "path", s.path, "err", err)
		s.release()
		// Removing it also keeps a record that could not be deleted from coming back.
		if errors.Is(err, errLocked) || errors.Is(err, fs.ErrNotExist) || os.Remove(s.path) != nil {
			break
		}
	}
	s.openAt = time.Now().Add(reopenDelay)
}

// open checks the file again if anything else has written or replaced it.
func (s *store) open() (err error) {
	if s.db != nil && !unchanged(s.path, s.seen) {
		_ = s.db.Close()
		s.db = nil
	}
	if s.db == nil {
		// Syncing guards against power loss, which costs only a fetch. What is
		// written survives kill -9 without it.
		s.db, err = bolt.Open(s.path, 0o600, &bolt.Options{Timeout: time.Nanosecond, NoSync: true, NoGrowSync: true, MaxSize: maxFileSize, OpenFile: openChecked})
	}
	return err
}

// recovering turns what bbolt does on a damaged file, a panic or a fault in its
// memory map, into an error.
func recovering(work func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("damaged: %.100v", cause)
		}
	}()
	return work()
}

// release lets go of a handle that failed. A panic can leave its locks held,
// so the wait for it to close is short.
func (s *store) release() {
	if db := s.db; db != nil {
		s.db = nil
		closed := make(chan error, 1)
		go func() { closed <- recovering(db.Close) }()
		select {
		case <-closed:
		case <-time.After(closeWait):
		}
	}
}

func (s *store) close() {
	if s.db != nil {
		_ = recovering(s.db.Close)
	}
	s.db, s.path = nil, ""
}
