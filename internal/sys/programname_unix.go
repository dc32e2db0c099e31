//go:build unix

package sys

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// ProgramName is what all spellings of a command share.
func ProgramName(command string) string { return filepath.Base(command) }

// PortableCommand spells a command so that it can work on every system.
func PortableCommand(command string) string { return command }

// IsForeignProgram reports whether a command is a Windows program under WSL. It
// also sees through a link, which is how people there spare themselves the .exe.
func IsForeignProgram(command string) bool {
	found, _ := exec.LookPath(command)
	linked, _ := filepath.EvalSymlinks(found)
	return slices.ContainsFunc([]string{command, linked}, func(path string) bool {
		return slices.Contains([]string{".exe", ".cmd", ".bat"}, strings.ToLower(filepath.Ext(path))) || strings.Contains(path, `:\`)
	})
}
