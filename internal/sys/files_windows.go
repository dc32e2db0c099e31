package sys

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// TempVariable names the directory of [MakeTempDir].
const TempVariable = "TMP"

func isNullDevice(path string) bool { return strings.EqualFold(filepath.Base(path), os.DevNull) }

// RemoveAll is [os.RemoveAll] that waits a moment for a scanner to let go of a file.
func RemoveAll(dir string) error {
	return ipc.RetryWhile(func(error) bool { return true }, func() error { return os.RemoveAll(dir) })
}

// lockedByte lies past the end of every file, since Windows lets nobody else read what is locked.
func lockedByte() *windows.Overlapped { return &windows.Overlapped{OffsetHigh: 1 << 30} }

func lock(file *os.File, flags uint32) error {
	return windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK|flags, 0, 1, 0, lockedByte())
}

// TryLock takes the file's lock, which ends when it is closed, and reports
// whether nobody else had it. On a file system without locks, nobody has.
func TryLock(file *os.File) bool {
	return !errors.Is(lock(file, windows.LOCKFILE_FAIL_IMMEDIATELY), windows.ERROR_LOCK_VIOLATION)
}

// Lock is [TryLock] that waits.
func Lock(file *os.File) { _ = lock(file, 0) }

// Unlock ends the lock at once. After closing, Windows may take a while.
func Unlock(file *os.File) {
	_ = windows.UnlockFileEx(windows.Handle(file.Fd()), 0, 1, 0, lockedByte())
}

// OpenDirLock opens what [Lock] takes to lock a directory.
func OpenDirLock(dir string) (*os.File, error) {
	return OpenOwn(filepath.Join(dir, "lock"), os.O_RDWR|os.O_CREATE, 0o600)
}

// IsPrivate reports whether a file or directory is this user's, and closed to others.
func IsPrivate(path string) bool { return ipc.IsPrivate(path) }

// StampOf returns the file's present stamp.
func StampOf(path string) Stamp {
	name, err := windows.UTF16PtrFromString(path)
	if err != nil {
		return Stamp{}
	}
	// Asking only for attributes, this is in nobody's way, and nobody is in its way.
	file, err := windows.CreateFile(name, windows.FILE_READ_ATTRIBUTES, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE,
		nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS|windows.SECURITY_SQOS_PRESENT, 0)
	if err != nil {
		return Stamp{}
	}
	defer windows.CloseHandle(file) //nolint:errcheck // it was only read
	var info windows.ByHandleFileInformation
	if windows.GetFileInformationByHandle(file, &info) != nil {
		return Stamp{}
	}
	var times struct { // FILE_BASIC_INFO
		_, _, _, changed int64
		_                uint32
	}
	changed := info.LastWriteTime
	if windows.GetFileInformationByHandleEx(file, windows.FileBasicInfo, (*byte)(unsafe.Pointer(&times)), uint32(unsafe.Sizeof(times))) == nil && times.changed != 0 { // FAT has none
		changed = windows.Filetime{LowDateTime: uint32(times.changed), HighDateTime: uint32(times.changed >> 32)}
	}
	return Stamp{
		device: uint64(info.VolumeSerialNumber), inode: uint64(info.FileIndexHigh)<<32 | uint64(info.FileIndexLow),
		size: int64(info.FileSizeHigh)<<32 | int64(info.FileSizeLow), modified: info.LastWriteTime.Nanoseconds(), changed: changed.Nanoseconds(),
	}
}
