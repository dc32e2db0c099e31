package sys

import (
	"io/fs"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"
)

// RealPath returns the path of an existing file or directory, past all links
// and in its own letter case. [filepath.EvalSymlinks] fails at a junction.
func RealPath(path string) (string, error) {
	name, err := windows.UTF16PtrFromString(path)
	var handle windows.Handle
	if err == nil {
		handle, err = windows.CreateFile(name, 0, windows.FILE_SHARE_READ|windows.FILE_SHARE_WRITE|windows.FILE_SHARE_DELETE, nil, windows.OPEN_EXISTING, windows.FILE_FLAG_BACKUP_SEMANTICS, 0)
	}
	if err != nil {
		return "", &fs.PathError{Op: "open", Path: path, Err: err}
	}
	defer windows.Close(handle)
	final := make([]uint16, windows.MAX_LONG_PATH)
	if _, err := windows.GetFinalPathNameByHandle(handle, &final[0], uint32(len(final)), 0); err != nil { // as on a RAM disk
		return filepath.Abs(path)
	}
	path = strings.TrimPrefix(windows.UTF16ToString(final), `\\?\`)
	if share, ok := strings.CutPrefix(path, `UNC\`); ok {
		return `\\` + share, nil
	}
	return path, nil
}
