package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// width is what every table and help page fits.
const width = 80

// output is a stream that remembers its first failure.
type output struct {
	file *os.File
	// escapes says that it is a terminal that can move its cursor.
	escapes bool
	colour  bool
	err     error
	// noted has what [output.noteOnce] has printed.
	noted []string
}

func newOutput(file *os.File) *output {
	escapes := isTerminal(file) && os.Getenv("TERM") != "dumb" && sys.EnableEscapes(file)
	return &output{file: file, escapes: escapes, colour: escapes && os.Getenv("NO_COLOR") == ""}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (o *output) printf(format string, args ...any) {
	if o.err == nil {
		_, o.err = fmt.Fprintf(o.file, format, args...)
	}
}

func (o *output) note(format string, args ...any) { o.printf("kube-cred: "+format+"\n", args...) }

func (o *output) noteOnce(text string) {
	if !slices.Contains(o.noted, text) {
		o.noted = append(o.noted, text)
		o.note("%s", text)
	}
}

// replaceLine writes over the cursor's line, and only on a terminal that can.
func (o *output) replaceLine(text string) {
	if o.escapes {
		o.printf("\r\x1b[K%s\r", text)
	}
}

func printJSON[T any](o *output, value T) {
	encoder := json.NewEncoder(o.file)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	o.err = encoder.Encode(value)
}

// colour is an SGR code.
type colour string

const (
	bold   colour = "1"
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

func (o *output) paint(c colour, text string) string {
	if !o.colour {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

// printIndented prints text after prefix, which takes indent columns, and wraps it
// under its own start.
func (o *output) printIndented(prefix string, indent int, text string) {
	for _, line := range wrap(text, width-indent) {
		o.printf("%s%s\n", prefix, line)
		prefix = strings.Repeat(" ", indent)
	}
}

// unbreakable is a word, with any quoted name or command in it, and the spaces before.
var unbreakable = regexp.MustCompile(" *(?:`[^`]*`|\"[^\"]*\"|[^ ])+")

// wrap breaks text into lines of limit characters. A name, path or command
// stays whole, to be copied or searched for, even if its line is then longer.
func wrap(text string, limit int) []string {
	lines := []string{""}
	for _, word := range unbreakable.FindAllString(printable(text), -1) {
		if last := &lines[len(lines)-1]; *last == "" || columns(*last+word) <= limit {
			*last += word
		} else {
			lines = append(lines, strings.TrimLeft(word, " "))
		}
	}
	return lines
}

func columns(text string) int { return utf8.RuneCountInString(text) }

// printable keeps a file's or a source's text from driving the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// shortDuration writes a duration in at most two units.
func shortDuration(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= 2*day:
		return fmt.Sprintf("%dd", d.Round(time.Hour)/day)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%02dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Minute:
		return fmt.Sprintf("%dm%02ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%ds", max(d, 0)/time.Second)
}

func counted(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// firstFew lists names, of which there may be hundreds.
func firstFew(names []string) string {
	const few = 5
	if len(names) <= few+1 {
		return strings.Join(names, ", ")
	}
	return strings.Join(names[:few], ", ") + " and " + counted(len(names)-few, "other")
}
