package awsauth

import (
	"errors"
	"regexp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// commandPart is a quote with the backslashes before it, or any one character.
var commandPart = regexp.MustCompile(`(?s)\\*"|.`)

// splitCommand follows the CLI. Only double quotes group, and a backslash escapes
// nothing unless a run of them ends at one. Windows' own splitter differs on "".
func splitCommand(command string) (words []string, err error) {
	var inWord, inQuotes bool
	for _, part := range commandPart.FindAllString(command, -1) {
		if !inQuotes && (part == " " || part == "\t") {
			inWord = false
			continue
		}
		if backslashes, isQuote := strings.CutSuffix(part, `"`); isQuote {
			if part = backslashes[:len(backslashes)/2]; len(backslashes)%2 == 1 {
				part += `"`
			} else {
				inQuotes = !inQuotes
			}
		}
		if !inWord {
			words, inWord = append(words, ""), true
		}
		words[len(words)-1] += part
	}
	if inQuotes {
		return nil, errors.New("a quote is not closed")
	}
	return words, nil
}

// reference is a variable, or text between single quotes, in which none counts.
var reference = regexp.MustCompile(`'[^']*'?|%[^%]*%|\$\$|\$[-\w]+|\$\{[^}]*\}`)

// expandVariables follows Python on Windows: it takes %NAME%, $NAME and ${NAME},
// and leaves one that is not set as it is.
func expandVariables(c *caller.Caller, path string) string {
	return reference.ReplaceAllStringFunc(path, func(text string) string {
		if text == "%%" || text == "$$" {
			return text[:1]
		} else if text[0] == '\'' {
			return text
		} else if value, set := c.LookupEnv(strings.Trim(text, "%${}")); set {
			return value
		}
		return text
	})
}
