package userfile

import (
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

const (
	ownerAndDACL = windows.OWNER_SECURITY_INFORMATION | windows.DACL_SECURITY_INFORMATION
	// storageAttributes come from a new file's directory, and cannot simply be set.
	storageAttributes = windows.FILE_ATTRIBUTE_ENCRYPTED | windows.FILE_ATTRIBUTE_COMPRESSED
	keptAttributes    = windows.FILE_ATTRIBUTE_READONLY | windows.FILE_ATTRIBUTE_HIDDEN | windows.FILE_ATTRIBUTE_SYSTEM | windows.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED
)

var errUnlike = errors.New("a new file would differ from the old")

// copyMetadata gives a successor the owner, DACL and attributes of the file at
// path. It checks the outcome, since Windows leaves out what it cannot set.
func copyMetadata(successor *os.File, path string, old fs.FileInfo) error {
	if err := copySecurity(successor.Name(), path); err != nil {
		return err
	}
	name, err := windows.UTF16PtrFromString(successor.Name())
	if err != nil {
		return err
	}
	wanted := old.Sys().(*syscall.Win32FileAttributeData).FileAttributes
	if err := windows.SetFileAttributes(name, wanted&keptAttributes|windows.FILE_ATTRIBUTE_ARCHIVE); err != nil {
		return err
	}
	if got, err := windows.GetFileAttributes(name); err != nil || got&storageAttributes != wanted&storageAttributes {
		return errUnlike
	}
	return nil
}

// copySecurity sets the DACL as it is. SetNamedSecurityInfo would add what the
// directory hands down, and so could open a private file to others.
func copySecurity(to, from string) error {
	wanted, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, ownerAndDACL)
	if err != nil {
		return err
	}
	text := wanted.String()
	file, err := createHandle(to, windows.WRITE_DAC|windows.WRITE_OWNER, shareAll, windows.OPEN_EXISTING, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	if control, _, _ := wanted.Control(); control&windows.SE_DACL_AUTO_INHERITED != 0 { // a mark that stays only on request
		_ = wanted.SetControl(windows.SE_DACL_AUTO_INHERIT_REQ, windows.SE_DACL_AUTO_INHERIT_REQ)
	}
	if err := windows.SetKernelObjectSecurity(windows.Handle(file.Fd()), ownerAndDACL, wanted); err != nil {
		return err
	}
	if got, err := windows.GetNamedSecurityInfo(to, windows.SE_FILE_OBJECT, ownerAndDACL); err != nil || got.String() != text {
		return errUnlike
	}
	return nil
}

func hasOtherNames(path string, _ fs.FileInfo) bool {
	file, err := createHandle(path, 0, shareAll, windows.OPEN_EXISTING, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	var info windows.ByHandleFileInformation
	return windows.GetFileInformationByHandle(windows.Handle(file.Fd()), &info) == nil && info.NumberOfLinks > 1
}
