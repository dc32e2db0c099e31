package caller

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// pathMarks tell a program's path from its name.
const pathMarks = `/\:`

// UsualConfigDir is how help writes [Caller.ConfigDir].
const UsualConfigDir = `%APPDATA%\` + product

// SystemVariables are those that any process needs. Sockets fail without the
// first, and the second says where Azure Arc keeps its keys.
var SystemVariables = []string{"SystemRoot", "ProgramData"}

var systemNoise = []string{
	"", // cmd.exe's notes to itself, such as =C:=C:\work and =ExitCode=00000001
	"PROMPT", "SESSIONNAME", "CLIENTNAME", "EFC_*", "FPS_BROWSER_*", "CHROME_CRASHPAD_PIPE_NAME",
	"ConEmu*", "ANSICON*", "CLINK_*", "POSH_CURSOR_*",
}

// SameVariable reports whether two names are those of one variable.
func SameVariable(a, b string) bool { return len(a) == len(b) && strings.EqualFold(a, b) }

// VariableName returns the one spelling of all that name this variable.
func VariableName(name string) string { return strings.ToUpper(name) }

// canonical writes a pair's name in capitals, so that keys and traces ignore its case.
func canonical(pair string) string {
	name, _, _ := strings.Cut(pair, "=")
	if upper := VariableName(name); upper != name && SameVariable(upper, name) {
		return upper + pair[len(name):]
	}
	return pair
}

// asSpelled undoes [canonical], since a script under Git Bash does mind the case.
func (c *Caller) asSpelled(pairs []string) []string {
	for i, pair := range pairs {
		name, _, _ := strings.Cut(pair, "=")
		pairs[i] = c.pair(name)
	}
	return pairs
}

// namedHome is Python's, and so that of the AWS and Azure CLIs. HOME plays no part.
func (c *Caller) namedHome() string {
	if profile := c.Getenv("USERPROFILE"); profile != "" || c.Getenv("HOMEPATH") == "" {
		return profile
	}
	return c.Getenv("HOMEDRIVE") + c.Getenv("HOMEPATH")
}

func (c *Caller) usualConfigDir() string { return c.appData("APPDATA", "Roaming") }
func (c *Caller) usualCacheDir() string  { return c.appData("LOCALAPPDATA", "Local") + `\cache` }
func (c *Caller) usualStateDir() string  { return c.appData("LOCALAPPDATA", "Local") + `\state` }

func (c *Caller) appData(variable, usual string) string {
	return c.ownDir(variable, func() string { return filepath.Join(c.Home(), "AppData", usual, product) })
}

// isNullDevice also takes Unix's name, which a committed exec block may hold.
func isNullDevice(path string) bool {
	return strings.EqualFold(path, os.DevNull) || path == "/dev/null"
}

// join completes \x with the drive of base, and D:x with the caller's directory on that drive.
func (c *Caller) join(base, path string) string {
	drive := filepath.VolumeName(path)
	switch path = path[len(drive):]; {
	case drive != "" && !strings.EqualFold(drive, filepath.VolumeName(base)):
		base = cmp.Or(c.Getenv("="+drive), drive+`\`)
	case path != "" && os.IsPathSeparator(path[0]):
		base = filepath.VolumeName(base) + `\`
	}
	return filepath.Join(base, path)
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// programAt tries the endings in the caller's PATHEXT. A file with none, such as
// the shell script beside az.cmd, is no program.
func (c *Caller) programAt(path string) string {
	var endings []string
	if filepath.Ext(path) != "" {
		endings = append(endings, "")
	}
	for _, ending := range filepath.SplitList(strings.ToLower(cmp.Or(c.value("PATHEXT"), strings.Join(sys.ProgramEndings, ";")))) {
		if slices.Contains(sys.ProgramEndings, ending) {
			endings = append(endings, ending)
		}
	}
	for _, ending := range endings {
		if info, err := os.Stat(path + ending); err == nil && !info.IsDir() {
			return path + ending
		}
	}
	return ""
}
