package sys

import (
	"path/filepath"
	"slices"
	"strings"
)

// ProgramEndings are the kinds of file that can run without a shell's file associations.
var ProgramEndings = []string{".com", ".exe", ".bat", ".cmd"}

// ProgramName is what all spellings of a command share.
func ProgramName(command string) string {
	return strings.ToLower(withoutEnding(filepath.Base(command), ProgramEndings...))
}

// PortableCommand spells a command so that it can work on every system. A script
// keeps its ending, since a program of the same name would win over it.
func PortableCommand(command string) string { return filepath.ToSlash(withoutEnding(command, ".exe")) }

func withoutEnding(command string, endings ...string) string {
	if ending := filepath.Ext(command); slices.Contains(endings, strings.ToLower(ending)) {
		return strings.TrimSuffix(command, ending)
	}
	return command
}

// IsForeignProgram reports whether a command is another system's, which none here is.
func IsForeignProgram(string) bool { return false }
