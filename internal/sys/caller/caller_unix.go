//go:build unix

package caller

import (
	"os"
	"os/exec"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// pathMarks tell a program's path from its name.
const pathMarks = "/"

// UsualConfigDir is how help writes [Caller.ConfigDir].
const UsualConfigDir = "~/.config/" + product

var systemNoise []string

// SystemVariables are those that any process needs.
var SystemVariables []string

// VariableName returns the one spelling of all that name this variable.
func VariableName(name string) string { return name }

// SameVariable reports whether two names are those of one variable.
func SameVariable(a, b string) bool { return a == b }

func canonical(pair string) string { return pair }

func (*Caller) asSpelled(pairs []string) []string { return pairs }

func (c *Caller) namedHome() string { return c.Getenv("HOME") }

func (c *Caller) usualConfigDir() string { return c.Path(UsualConfigDir) }
func (c *Caller) usualCacheDir() string  { return c.Path("~/.cache/" + product) }
func (c *Caller) usualStateDir() string  { return c.Path("~/.local/state/" + product) }

func isNullDevice(path string) bool { return path == os.DevNull }

func (*Caller) join(base, path string) string { return filepath.Join(base, path) }

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

func (*Caller) programAt(path string) string {
	if found, err := exec.LookPath(path); err == nil {
		return found
	}
	return ""
}
