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
	// keptAttributes are those that a user chooses.
	keptAttributes = windows.FILE_ATTRIBUTE_READONLY | windows.FILE_ATTRIBUTE_HIDDEN | windows.FILE_ATTRIBUTE_SYSTEM |
		windows.FILE_ATTRIBUTE_NOT_CONTENT_INDEXED | windows.FILE_ATTRIBUTE_ENCRYPTED | windows.FILE_ATTRIBUTE_COMPRESSED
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
	wanted := old.Sys().(*syscall.Win32FileAttributeData).FileAttributes & keptAttributes
	if err := windows.SetFileAttributes(name, wanted|windows.FILE_ATTRIBUTE_ARCHIVE); err != nil {
		return err
	}
	if got, err := windows.GetFileAttributes(name); err != nil || got&keptAttributes != wanted {
		return errUnlike
	}
	return nil
}

func copySecurity(to, from string) error {
	wanted, err := windows.GetNamedSecurityInfo(from, windows.SE_FILE_OBJECT, ownerAndDACL)
	if err != nil {
		return err
	}
	owner, _, _ := wanted.Owner() // the comparison shows what is missing
	dacl, _, _ := wanted.DACL()
	var inheritance windows.SECURITY_INFORMATION = windows.UNPROTECTED_DACL_SECURITY_INFORMATION
	if control, _, _ := wanted.Control(); control&windows.SE_DACL_PROTECTED != 0 {
		inheritance = windows.PROTECTED_DACL_SECURITY_INFORMATION
	}
	_ = windows.SetNamedSecurityInfo(to, windows.SE_FILE_OBJECT, windows.OWNER_SECURITY_INFORMATION, owner, nil, nil, nil)
	_ = windows.SetNamedSecurityInfo(to, windows.SE_FILE_OBJECT, windows.DACL_SECURITY_INFORMATION|inheritance, nil, nil, dacl, nil)
	got, err := windows.GetNamedSecurityInfo(to, windows.SE_FILE_OBJECT, ownerAndDACL)
	if err != nil || rights(got) != rights(wanted) {
		return errUnlike
	}
	return nil
}

// rights leaves out the mark that Windows puts on every DACL that it sets.
func rights(descriptor *windows.SECURITY_DESCRIPTOR) string {
	_ = descriptor.SetControl(windows.SE_DACL_AUTO_INHERITED, 0)
	return descriptor.String()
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
