package sys

import (
	"path/filepath"
	"slices"
	"strings"
)

// ProgramName is what all spellings of a command share.
func ProgramName(command string) string {
	return strings.ToLower(filepath.Base(PortableCommand(command)))
}

// PortableCommand spells a command so that it can work on every system. PATHEXT
// brings back the ending.
func PortableCommand(command string) string {
	if ending := filepath.Ext(command); slices.Contains([]string{".com", ".exe", ".bat", ".cmd"}, strings.ToLower(ending)) {
		command = strings.TrimSuffix(command, ending)
	}
	return filepath.ToSlash(command)
}

// IsForeignProgram reports whether a command is another system's, which none here is.
func IsForeignProgram(string) bool { return false }
