package ipc

import (
	"io/fs"
	"sync"
	"syscall"
	"unsafe"
)

// Package syscall lacks these, and the plugin links nothing else. It loads this
// library from the system's directory alone.
var (
	advapi32         = syscall.NewLazyDLL("advapi32.dll")
	parseDescriptor  = advapi32.NewProc("ConvertStringSecurityDescriptorToSecurityDescriptorW")
	getSecurity      = advapi32.NewProc("GetSecurityInfo")
	getNamedSecurity = advapi32.NewProc("GetNamedSecurityInfoW")
	setFileSecurity  = advapi32.NewProc("SetFileSecurityW")
	getACE           = advapi32.NewProc("GetAce")
)

// From <winnt.h> and <accctrl.h>.
const (
	fileObject      = 1
	kernelObject    = 6
	ownerPart       = 0x1
	daclPart        = 0x4
	protectedDACL   = 0x80000000
	accessDeniedACE = 1
	fullElevation   = 2
)

// account is whom this process runs as.
type account struct {
	sid string
	// elevated is set under "Run as administrator". Where all of a user's
	// processes have the same rights, as on a hosted runner, none is.
	elevated bool
}

// self has no sid if the system withholds it. Nothing then counts as this user's.
var self = sync.OnceValue(func() (a account) {
	token, err := syscall.OpenCurrentProcessToken()
	if err != nil {
		return a
	}
	defer token.Close()
	if user, err := token.GetTokenUser(); err == nil {
		a.sid, _ = user.User.Sid.String()
	}
	var elevation, size uint32
	_ = syscall.GetTokenInformation(token, syscall.TokenElevationType, (*byte)(unsafe.Pointer(&elevation)), 4, &size)
	a.elevated = elevation == fullElevation
	return a
})

func isSelf(sid *syscall.SID) bool {
	text, err := sid.String()
	return err == nil && text == self().sid
}

// isTrusted adds those who can take any file anyway, as root can, and the
// placeholders for a file's owner.
func isTrusted(sid *syscall.SID) bool {
	const system, administrators, creator, owner = "S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"
	switch text, _ := sid.String(); text {
	case system, administrators, creator, owner:
		return true
	}
	return isSelf(sid)
}

// privateRights returns, in SDDL, those of something that this user alone may open.
func privateRights(isDir bool) string {
	inherited := ""
	if isDir {
		inherited = "OICI"
	}
	return "O:" + self().sid + "D:P(A;" + inherited + ";FA;;;" + self().sid + ")"
}

// withRights calls create with the attributes that the SDDL text describes.
func withRights(rights string, create func(*syscall.SecurityAttributes) error) error {
	text, err := syscall.UTF16PtrFromString(rights)
	if err != nil {
		return err
	}
	attributes := &syscall.SecurityAttributes{Length: uint32(unsafe.Sizeof(syscall.SecurityAttributes{}))}
	if ok, _, err := parseDescriptor.Call(uintptr(unsafe.Pointer(text)), 1, uintptr(unsafe.Pointer(&attributes.SecurityDescriptor)), 0); ok == 0 {
		return err
	}
	defer free(attributes.SecurityDescriptor)
	return create(attributes)
}

func free(descriptor uintptr) { _, _ = syscall.LocalFree(syscall.Handle(descriptor)) }

func statusError(status uintptr) error {
	if uint32(status) == 0 {
		return nil
	}
	return syscall.Errno(uint32(status))
}

// ownsPipe goes by the pipe's owner, which no other user can set to us. The id of
// its process may have passed to another since.
func ownsPipe(pipe syscall.Handle) (bool, error) {
	var owner *syscall.SID
	var descriptor uintptr
	status, _, _ := getSecurity.Call(uintptr(pipe), kernelObject, ownerPart, uintptr(unsafe.Pointer(&owner)), 0, 0, 0, uintptr(unsafe.Pointer(&descriptor)))
	if err := statusError(status); err != nil {
		return false, err
	}
	defer free(descriptor)
	return owner != nil && isSelf(owner), nil
}

type accessList struct{ _, _, entries, _ uint16 }

type accessEntry struct {
	kind, _ uint8
	_       uint16
	_       uint32
	sid     syscall.SID
}

// rightsOf reports whether a file is this user's, and whether it is closed to others.
func rightsOf(path string) (owned, closed bool, err error) {
	name, err := syscall.UTF16PtrFromString(path)
	if err != nil {
		return false, false, err
	}
	var owner *syscall.SID
	var list *accessList
	var descriptor uintptr
	status, _, _ := getNamedSecurity.Call(uintptr(unsafe.Pointer(name)), fileObject, ownerPart|daclPart,
		uintptr(unsafe.Pointer(&owner)), 0, uintptr(unsafe.Pointer(&list)), 0, uintptr(unsafe.Pointer(&descriptor)))
	if err := statusError(status); err != nil {
		return false, false, &fs.PathError{Op: "read the rights of", Path: path, Err: err}
	}
	defer free(descriptor)
	closed = list != nil // no list at all admits everyone
	for i := uint16(0); closed && i < list.entries; i++ {
		var entry *accessEntry
		ok, _, _ := getACE.Call(uintptr(unsafe.Pointer(list)), uintptr(i), uintptr(unsafe.Pointer(&entry)))
		closed = ok != 0 && (entry.kind == accessDeniedACE || isTrusted(&entry.sid))
	}
	return owner != nil && isTrusted(owner), closed, nil
}

// IsPrivate reports whether a file or directory is this user's, and closed to others.
func IsPrivate(path string) bool {
	owned, closed, err := rightsOf(path)
	return err == nil && owned && closed
}

// Restrict gives a file or directory a DACL for this user alone.
func Restrict(path string, isDir bool) error {
	name, err := syscall.UTF16PtrFromString(path)
	if err == nil {
		err = withRights(privateRights(isDir), func(attributes *syscall.SecurityAttributes) error {
			if ok, _, err := setFileSecurity.Call(uintptr(unsafe.Pointer(name)), daclPart|protectedDACL, attributes.SecurityDescriptor); ok == 0 {
				return err
			}
			return nil
		})
	}
	if err != nil {
		return &fs.PathError{Op: "set the rights of", Path: path, Err: err}
	}
	return nil
}
