package textfile

import (
	"strconv"
	"strings"
)

// YAMLErrorLine returns the line that a YAML parser's error names, or 0. The
// rest of such an error may quote the file, secrets included.
func YAMLErrorLine(err error) int {
	_, after, _ := strings.Cut(err.Error(), "line ")
	number, _, _ := strings.Cut(after, ":")
	line, _ := strconv.Atoi(number)
	return line
}

// YAMLHint goes with a [YAMLSyntaxError].
const YAMLHint = "save it as UTF-8 without Markdown's fences, use plain spaces and no tabs, and quote a value that holds `: ` or starts with a symbol"

// YAMLSyntaxError returns what a parser found wrong with a file's syntax, in
// words that quote none of the file. It returns "" for any other error.
func YAMLSyntaxError(err error) string {
	_, problem, _ := strings.Cut(err.Error(), "yaml: ")
	if line := YAMLErrorLine(err); line > 0 {
		problem = strings.TrimPrefix(problem, "line "+strconv.Itoa(line)+": ")
	}
	switch {
	case strings.HasPrefix(problem, "unknown anchor"):
		return "an alias has no anchor"
	case strings.ContainsAny(problem, "`\"\n") || strings.Contains(problem, "anchor") || strings.Contains(problem, "map key"):
		return "" // these are how the parsers quote a value
	}
	return problem
}
