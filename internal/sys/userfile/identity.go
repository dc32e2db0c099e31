package userfile

import (
	"io/fs"
	"os"
)

// identity tells one file from another, whatever their names.
type identity struct {
	likeness
	// info is nil for a file that is yet to be made.
	info fs.FileInfo
}

// likeness is the same for all names of a file, and for few other files.
type likeness struct {
	size, modified int64
	// path is where a file that does not exist would be made, if that is known.
	path string
}

func identify(path string) identity {
	if info, err := os.Stat(path); err == nil {
		return identity{likeness{size: info.Size(), modified: info.ModTime().UnixNano()}, info}
	}
	if names, err := Names(path); err == nil {
		return identity{likeness: likeness{path: fold(names[len(names)-1])}}
	}
	return identity{}
}

func (id identity) is(other identity) bool {
	if id.info != nil && other.info != nil {
		return os.SameFile(id.info, other.info)
	}
	return id.path != "" && id.path == other.path
}

// SameFile reports whether two paths lead to one file, which need not exist yet.
func SameFile(a, b string) bool { return identify(a).is(identify(b)) }

// SameName reports whether the system takes two spellings for one name.
func SameName(a, b string) bool { return fold(a) == fold(b) }
