package shell

import "strings"

// Continuation ends a line of a command that goes on.
const Continuation = "`"

// local is PowerShell, where a variable stays set after the command.
var local = dialect{
	word:       powerShellWord,
	assignment: func(name, value string) string { return "$env:" + name + "=" + powerShellString(value) + "; " },
	call:       "& ",
}

func powerShellWord(word string) string {
	// PowerShell takes -a.b and -a:b for a parameter of its own, and splits them.
	splits := strings.HasPrefix(word, "-") && !strings.HasPrefix(word, "--") && strings.ContainsAny(word, ".:")
	if isPlain(word, `-_./\:=+`) && !splits {
		return word
	}
	return powerShellString(word)
}

// doubleQuotes covers the typographic ones, which also end a string.
var doubleQuotes = strings.NewReplacer("'", "''", "‘", "‘‘", "’", "’’", "‚", "‚‚", "‛", "‛‛")

func powerShellString(text string) string { return "'" + doubleQuotes.Replace(text) + "'" }
