package ipc

import (
	"errors"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// From <winerror.h>.
const (
	errSharingViolation = syscall.Errno(32)
	errLockViolation    = syscall.Errno(33)
	errPipeBusy         = syscall.Errno(231)
	errNoData           = syscall.Errno(232)
	errPipeNotConnected = syscall.Errno(233)
)

const shareAll = syscall.FILE_SHARE_READ | syscall.FILE_SHARE_WRITE | syscall.FILE_SHARE_DELETE

// RetryWhile gives a virus scanner, an indexer or an editor a second to let go of a file.
func RetryWhile(isHeld func(error) bool, attempt func() error) error {
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		if err := attempt(); err == nil || !isHeld(err) || time.Since(began) > time.Second {
			return err
		}
	}
}

// IsHeldOpen reports whether another program has the file, and does not share it.
func IsHeldOpen(err error) bool {
	return errors.Is(err, errSharingViolation) || errors.Is(err, errLockViolation)
}

// OpenOwn is [os.OpenFile] for a file of ours, which may not be a link to another.
func OpenOwn(path string, flags int, mode fs.FileMode) (*os.File, error) {
	if info, err := os.Lstat(path); err == nil && info.Mode()&fs.ModeSymlink != 0 {
		return nil, &fs.PathError{Op: "open", Path: path, Err: syscall.ELOOP}
	}
	return OpenFile(path, flags, mode)
}

// OpenFile is [os.OpenFile] as on other systems. The file can be renamed and
// removed while it is open, and a new one of a private mode is private.
func OpenFile(path string, flags int, mode fs.FileMode) (*os.File, error) {
	var access uint32
	if flags&os.O_WRONLY == 0 {
		access = syscall.GENERIC_READ
	}
	if flags&os.O_APPEND != 0 { // without the right to write elsewhere, each write goes to the end
		access |= syscall.FILE_APPEND_DATA | syscall.FILE_WRITE_ATTRIBUTES | syscall.STANDARD_RIGHTS_WRITE | syscall.SYNCHRONIZE
	} else if flags&(os.O_WRONLY|os.O_RDWR) != 0 {
		access |= syscall.GENERIC_WRITE
	}
	disposition := uint32(syscall.OPEN_EXISTING)
	if flags&os.O_EXCL != 0 {
		disposition = syscall.CREATE_NEW
	} else if flags&os.O_CREATE != 0 {
		disposition = syscall.OPEN_ALWAYS
	}
	private := flags&os.O_CREATE != 0 && mode&0o077 == 0
	var handle syscall.Handle
	err := RetryWhile(IsHeldOpen, func() (err error) {
		handle, err = createFile(path, access, shareAll, disposition, private)
		return err
	})
	if err == nil && flags&os.O_TRUNC != 0 {
		if err = syscall.Ftruncate(handle, 0); err != nil {
			_ = syscall.CloseHandle(handle)
		}
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(handle), path), nil
}

// CreateTemp is [os.CreateTemp] in a private directory, for a file as from [OpenFile].
func CreateTemp(dir, pattern string) (*os.File, error) {
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return OpenFile(file.Name(), os.O_RDWR, 0)
}

// identifyOnly keeps the server of a pipe from acting as whoever opens it.
const identifyOnly = 0x00100000 | 0x00010000 // SECURITY_SQOS_PRESENT | SECURITY_IDENTIFICATION

func createFile(path string, access, share, disposition uint32, private bool) (handle syscall.Handle, err error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return 0, err
	}
	create := func(attributes *syscall.SecurityAttributes) error {
		handle, err = syscall.CreateFile(name, access, share, attributes, disposition, syscall.FILE_FLAG_BACKUP_SEMANTICS|identifyOnly, 0)
		return err
	}
	if private {
		err = withRights(privateRights(false), create)
	} else {
		err = create(nil)
	}
	return handle, err
}
