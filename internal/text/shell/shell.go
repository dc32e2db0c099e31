// Package shell writes command lines that a person can paste: for PowerShell on
// Windows, and for a POSIX shell elsewhere.
package shell

import (
	"strings"
	"unicode"
)

// dialect is one shell's way of writing a command.
type dialect struct {
	// word quotes one only if the shell would otherwise change it.
	word func(string) string
	// assignment sets a variable for the command that follows it.
	assignment func(name, value string) string
	// call comes before a program's name that is quoted.
	call string
}

// Join quotes words for this system's shell. The first is an argument, or a
// program's name that needs no quotes.
func Join(words ...string) string { return local.join(words) }

// Command is [Join] for any program, with NAME=VALUE pairs that it is to see.
func Command(variables []string, words ...string) string { return local.command(variables, words) }

// POSIX is [Join] for text that is saved or compared, and so is the same on every system.
func POSIX(words ...string) string { return posix.join(words) }

func (d dialect) join(words []string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = d.word(word)
	}
	return strings.Join(quoted, " ")
}

func (d dialect) command(variables, words []string) string {
	var line strings.Builder
	for _, pair := range variables {
		name, value, _ := strings.Cut(pair, "=")
		line.WriteString(d.assignment(name, value))
	}
	if d.word(words[0]) != words[0] {
		line.WriteString(d.call)
	}
	return line.String() + d.join(words)
}

var posix = dialect{word: posixWord, assignment: func(name, value string) string { return name + "=" + posixWord(value) + " " }}

func posixWord(word string) string {
	if isPlain(word, "-_./:,=@+%") {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

func isPlain(word, harmless string) bool {
	return word != "" && !strings.ContainsFunc(word, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(harmless, r)
	})
}
