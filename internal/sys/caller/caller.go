// Package caller stands for the process that asked for a credential: its
// variables, its directory and the files it would read.
//
// A Caller notes everything that is looked up through it. The daemon reuses a
// conclusion for as long as that [Trace] holds, so code that decides an
// identity must look at nothing by another route.
package caller

import (
	"errors"
	"io/fs"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// MaxFileSize bounds every config, credentials and token file.
const MaxFileSize = 4 << 20

// errProcessPath refuses what would lead the daemon to its own open files.
var errProcessPath = errors.New("only the calling process can read that, so save it to a file")

// Caller is not safe for concurrent use; see [Caller.Fresh].
type Caller struct {
	environ []string
	dir     string
	ignored []string
	trace   Trace
}

// New returns the caller with these NAME=VALUE pairs and working directory.
func New(environ []string, dir string) *Caller {
	return &Caller{environ: environ, dir: dir}
}

// Self returns this process as a caller.
func Self() *Caller {
	dir, _ := os.Getwd() // a deleted directory matters only to relative paths, which then fail by name
	return New(os.Environ(), dir)
}

// Fresh returns the same caller with an empty trace.
func (c *Caller) Fresh() *Caller {
	return &Caller{environ: c.environ, dir: c.dir, ignored: c.ignored}
}

// Process returns the whole environment and the directory, untraced, for
// starting a process in the caller's place.
func (c *Caller) Process() (environ []string, dir string) { return c.environ, c.dir }

// LookupEnv is [os.LookupEnv] for the caller.
func (c *Caller) LookupEnv(name string) (string, bool) {
	pair := c.note(probe{kind: probeVariable, name: name})
	if pair == "" {
		return "", false
	}
	return pair[len(name)+1:], true
}

// Getenv is [os.Getenv] for the caller.
func (c *Caller) Getenv(name string) string {
	value, _ := c.LookupEnv(name)
	return value
}

// Home returns the caller's home directory.
func (c *Caller) Home() string {
	if home := c.namedHome(); home != "" {
		return home
	}
	if account, err := user.Current(); err == nil { // a daemon acts only for its own uid
		return account.HomeDir
	}
	return "/"
}

// Path makes path absolute, from the caller's directory or, for ~, its home.
func (c *Caller) Path(path string) string { return c.PathFrom("", path) }

// PathFrom is [Caller.Path] for a path that is relative to base, if base is set.
func (c *Caller) PathFrom(base, path string) string {
	switch {
	case isNullDevice(path):
		return os.DevNull
	case path == "" || filepath.IsAbs(path):
		return path
	case IsFromHome(path):
		return filepath.Join(c.Home(), path[1:])
	case base == "":
		base = c.note(probe{kind: probeDirectory})
	}
	return c.join(base, path)
}

// IsFromHome reports whether a path begins with the ~ that stands for the home.
func IsFromHome(path string) bool {
	return path == "~" || len(path) > 1 && path[0] == '~' && os.IsPathSeparator(path[1])
}

// HashiCorpPath is [Caller.Path] with ~ as Vault and Terraform read it: they
// prefer HOME on every system.
func (c *Caller) HashiCorpPath(path string) string {
	if IsFromHome(path) {
		if home := c.Getenv("HOME"); home != "" {
			return filepath.Join(home, path[1:])
		}
	}
	return c.Path(path)
}

// ReadFile returns the text of the file at [Caller.Path]. Its errors quote the
// path, so keep them from users where a secret may have been given as one.
func (c *Caller) ReadFile(path string) ([]byte, error) {
	path = c.Path(path)
	if path == "/dev/stdin" || strings.HasPrefix(path, "/dev/fd/") || strings.HasPrefix(path, "/proc/self/") {
		return nil, &fs.PathError{Op: "read", Path: path, Err: errProcessPath}
	}
	c.noteFile(path)
	return sys.ReadText(path, MaxFileSize)
}

// Exists reports whether there is a file or directory at [Caller.Path].
func (c *Caller) Exists(path string) bool {
	return c.note(probe{kind: probeExists, name: c.Path(path)}) != ""
}

// pair returns the variable's NAME=VALUE, or "" if it is unset. The first of
// two wins, as in libc. A scan beats a map for the few lookups of one call.
func (c *Caller) pair(name string) string {
	for _, pair := range c.environ {
		if len(pair) > len(name) && pair[len(name)] == '=' && SameVariable(pair[:len(name)], name) {
			return pair
		}
	}
	return ""
}

// value is [Caller.Getenv], untraced.
func (c *Caller) value(name string) string {
	if pair := c.pair(name); pair != "" {
		return pair[len(name)+1:]
	}
	return ""
}

// joinPairs returns the wanted variables, sorted, in one comparable string.
func (c *Caller) joinPairs(wanted func(name string) bool) string {
	var pairs []string
	for _, pair := range c.environ {
		pair = canonical(pair)
		if name, _, ok := strings.Cut(pair, "="); ok && wanted(name) {
			pairs = append(pairs, pair)
		}
	}
	byName := func(a, b string) int {
		return strings.Compare(a[:strings.IndexByte(a, '=')], b[:strings.IndexByte(b, '=')])
	}
	slices.SortStableFunc(pairs, byName)
	return strings.Join(slices.CompactFunc(pairs, func(a, b string) bool { return byName(a, b) == 0 }), "\x00")
}

func splitPairs(joined string) []string {
	if joined == "" {
		return []string{} // os/exec takes nil to mean this process's environment
	}
	return strings.Split(joined, "\x00")
}
