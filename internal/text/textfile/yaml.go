package textfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
)

// MaxYAMLEntries bounds the keys and list items of a file that the daemon reads.
// A parser spends a few hundred bytes on each, however short its text.
const MaxYAMLEntries = 100_000

// CheckYAMLSize refuses text that may hold more than [MaxYAMLEntries], without
// parsing it. It counts the marks that can begin an entry, even in a comment.
func CheckYAMLSize(text []byte) error {
	entries := 0
	for i, mark := range text {
		switch mark {
		case ',', '[', '{':
			entries++
		case ':', '-', '?':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= utf8.RuneSelf { // Unicode has line breaks too
				entries++
			}
		}
		if entries > MaxYAMLEntries {
			return fmt.Errorf("more than the limit of %d keys and list items", MaxYAMLEntries)
		}
	}
	return nil
}

// ParseYAML returns a file's first document, which has no content if the file
// has none. second is set if another follows that is not empty.
func ParseYAML(text []byte) (first, second *yaml.Node, err error) {
	first = &yaml.Node{}
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	for err = decoder.Decode(first); err == nil && second == nil; {
		next := &yaml.Node{}
		if err = decoder.Decode(next); err == nil && !IsNull(next.Content[0]) {
			second = next
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return first, second, err
}

// IsNull reports whether a YAML value is null or left out.
func IsNull(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

// YAMLErrorLine returns the line that a YAML parser's error names, or 0. The
// rest of such an error may quote the file, secrets included.
func YAMLErrorLine(err error) int {
	_, after, _ := strings.Cut(err.Error(), "line ")
	number, _, _ := strings.Cut(after, ":")
	line, _ := strconv.Atoi(number)
	return line
}

// YAMLEscapeHint is for a Windows path between double quotes.
const YAMLEscapeHint = "put a path that has backslashes in single quotes, or write it with /"

// YAMLHint goes with the [YAMLSyntaxError] of err.
func YAMLHint(err error) string {
	if problem := YAMLSyntaxError(err); strings.Contains(problem, "escape") || strings.Contains(problem, "hexdecimal") {
		return YAMLEscapeHint
	}
	return "save it as UTF-8 without Markdown's fences, use plain spaces and no tabs, and quote a value that holds `: ` or starts with a symbol"
}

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
