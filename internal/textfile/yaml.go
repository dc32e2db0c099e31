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
