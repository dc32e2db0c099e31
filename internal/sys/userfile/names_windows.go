package userfile

import (
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// streamFlags do not append, which the console refuses.
const streamFlags = os.O_WRONLY

// inRealDirectory spells an existing name as its directory does, so that a new
// file keeps the letter case, and a short name such as CONFIG~1 shares its lock.
// Windows takes `link\..` out of a path before it follows the link.
func inRealDirectory(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	dir, base := filepath.Split(path)
	if strings.ContainsAny(base, `<>:"|?*`) { // a colon would name a hidden stream of another file
		return "", errors.New(`a file's name cannot hold any of < > : " | ? *`)
	}
	var entry windows.Win32finddata
	if name, err := windows.UTF16PtrFromString(path); err == nil {
		if search, err := windows.FindFirstFile(name, &entry); err == nil {
			base = windows.UTF16ToString(entry.FileName[:])
			_ = windows.FindClose(search)
		}
	}
	dir, err = sys.RealPath(dir)
	return filepath.Join(dir, base), err
}

func linkTarget(name, link string) string {
	switch {
	case filepath.IsAbs(link):
		return link
	case strings.HasPrefix(link, `\`):
		return filepath.VolumeName(name) + link
	}
	return filepath.Join(filepath.Dir(name), link)
}

// fold gives all spellings of a name one form.
func fold(name string) string { return strings.ToUpper(name) }

// namesStream knows NUL, CON and pipes without opening them, which would use up a pipe.
func namesStream(path string) bool {
	path, _ = filepath.Abs(path)
	device, ok := strings.CutPrefix(path, `\\.\`)
	return ok && filepath.VolumeName(device) == ""
}
