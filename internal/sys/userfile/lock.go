package userfile

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys"
)

const (
	// lockWait is for a holder that the kernel knows to be alive, and
	// lockFileWait for a lock file, whose maker may have died long ago.
	lockWait     = time.Minute
	lockFileWait = 5 * time.Second
	lockPause    = 10 * time.Millisecond

	// signature marks a lock file as ours, so that one left by a crash is known.
	signature = "kube-cred\n"
)

// BusyError says that another program held the file for as long as we waited.
type BusyError struct {
	Path string
	// LockFile is set if that is all that is known of the other program.
	LockFile string
}

func (e *BusyError) Error() string { return "another program is editing " + e.Path }

// File is a user's file while it is locked. It need not exist.
type File struct {
	// name is the caller's, and path the file's own.
	name, path string
	options    Options
	// locks are open files whose locks the kernel drops when they are closed.
	locks []*os.File
	// lockFiles are removed on release.
	lockFiles []string
	// content is what was last read or saved, if known is set. It is nil for a
	// file that does not exist.
	content []byte
	known   bool
	done    func()
}

// Lock waits for the file until ctx ends, and for a minute at most. Signals
// wait for [File.Unlock], so bound whatever is done before it.
func Lock(ctx context.Context, path string, options Options) (*File, error) {
	f := &File{name: path, options: options}
	return f, lockAll(ctx, []*File{f})
}

// lockAll holds nothing while it waits, so it cannot deadlock, and a signal
// ends the wait at once.
func lockAll(ctx context.Context, files []*File) error {
	ctx, cancel := context.WithTimeout(ctx, lockWait)
	defer cancel()
	for noLockFile := time.Now(); ; {
		var err error
		for _, f := range files {
			if err = f.tryLock(); err != nil {
				break
			}
		}
		if err == nil {
			return nil
		}
		unlockAll(files)
		busy, isBusy := errors.AsType[*BusyError](err)
		switch {
		case !isBusy:
			return err
		case busy.LockFile == "":
			noLockFile = time.Now()
		case time.Since(noLockFile) > lockFileWait:
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(lockPause):
		}
	}
}

func unlockAll(files []*File) {
	for _, f := range files {
		f.Unlock()
	}
}

func (f *File) tryLock() error {
	names, err := Names(f.name)
	if err != nil {
		return pathError("open", f.name, err)
	}
	f.path = names[len(names)-1]
	if f.done, err = process.begin(); err != nil {
		return err
	}
	if err := f.lockContent(); err != nil {
		return err
	}
	for _, name := range f.options.LockFiles {
		if err := f.claim(name); err != nil {
			return err
		}
	}
	return nil
}

// claim makes another program's lock file. Where we cannot make it, that
// program cannot either, and does without or does not write.
func (f *File) claim(name string) error {
	name, err := inRealDirectory(name)
	if err != nil || slices.ContainsFunc(f.lockFiles, func(own string) bool { return SameName(own, name) }) {
		return nil //nolint:nilerr // see above
	}
	removeIfAbandoned(name)
	file, err := sys.OpenOwn(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return &BusyError{Path: f.name, LockFile: name}
	}
	if err == nil {
		f.locks, f.lockFiles = append(f.locks, file), append(f.lockFiles, name)
		if sys.TryLock(file) {
			_, _ = file.WriteString(signature) // without it, a crash leaves the removal to the user
		}
	}
	return nil
}

func removeIfAbandoned(lockFile string) {
	file, _, err := openRegular(lockFile, os.O_RDWR)
	if err != nil {
		return
	}
	defer file.Close()
	text, _ := io.ReadAll(io.LimitReader(file, int64(len(signature))+1))
	if string(text) == signature && sys.TryLock(file) && isAt(file, lockFile) {
		_ = os.Remove(lockFile)
	}
}

// Unlock releases the file. It may be called again, and after a failed [Lock].
func (f *File) Unlock() {
	for _, name := range f.lockFiles {
		_ = Remove(name)
	}
	for _, file := range f.locks {
		// A child that is being started shares the lock, so closing may not end it.
		sys.Unlock(file)
		_ = file.Close()
	}
	done := f.done
	f.lockFiles, f.locks, f.done = nil, nil, nil
	if done != nil {
		done()
	}
}

func isAt(file *os.File, path string) bool {
	opened, err := file.Stat()
	named, namedErr := os.Stat(path)
	return err == nil && namedErr == nil && os.SameFile(opened, named)
}

// openRegular does not hang on a pipe.
func openRegular(path string, flags int) (*os.File, fs.FileInfo, error) {
	file, err := sys.OpenFile(path, flags|syscall.O_NONBLOCK, 0o600)
	if err != nil {
		return nil, nil, err
	}
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = errors.New("not a regular file")
	}
	if err != nil {
		_ = file.Close()
		return nil, nil, err
	}
	return file, info, nil
}
