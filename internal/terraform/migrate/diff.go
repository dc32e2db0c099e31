package migrate

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// Change is one file before and after.
type Change struct {
	Name          string
	Before, After []byte

	// These are set where [shownLines] cannot work them out.
	shownBefore, shownAfter []string
}

// Diff returns a unified diff. It has no lines of context, since a changed
// line's neighbours may be secrets, and hides the values that may be.
func (c Change) Diff() string {
	var diff strings.Builder
	fmt.Fprintf(&diff, "--- %s\n+++ %[1]s\n", diffName(c.Name))
	before, after := c.shownBefore, c.shownAfter
	if before == nil {
		before, after = shownLines(c.Before, c.Before), shownLines(c.After, c.Before)
	}
	for _, h := range hunks(string(c.Before), string(c.After)) { // udiff's own headers are wrong without context
		h.from.text, h.to.text = before[h.from.first-1:][:len(h.from.text)], after[h.to.first-1:][:len(h.to.text)]
		fmt.Fprintf(&diff, "@@ -%s +%s @@\n%s%s", h.from.header(), h.to.header(), h.from.marked("-"), h.to.marked("+"))
	}
	return diff.String()
}

// ChartDiff returns the diff that makes [Plan.Chart].
func (p *Plan) ChartDiff() string {
	added := lines{1, slices.Collect(strings.Lines(tfwrite.GuardChart))}
	return fmt.Sprintf("--- /dev/null\n+++ %s\n@@ -0,0 +%s @@\n%s", diffName(p.Chart), added.header(), added.marked("+"))
}

// diffName ends a name that has spaces with a tab, without which patch takes only its first word.
func diffName(path string) string {
	if strings.Contains(path, " ") {
		path += "\t"
	}
	return filepath.ToSlash(path)
}

// hunk is a run of lines, and the run that takes its place.
type hunk struct{ from, to lines }

type lines struct {
	first int
	text  []string
}

func hunks(from, to string) (all []hunk) {
	shift := 0
	for _, e := range udiff.Lines(from, to) {
		first := 1 + strings.Count(from[:e.Start], "\n")
		h := hunk{lines{first, slices.Collect(strings.Lines(from[e.Start:e.End]))}, lines{first + shift, slices.Collect(strings.Lines(e.New))}}
		all, shift = append(all, h), shift+len(h.to.text)-len(h.from.text)
	}
	return all
}

// header names an empty run by the line before it.
func (l lines) header() string {
	if len(l.text) == 0 {
		return fmt.Sprintf("%d,0", l.first-1)
	}
	return fmt.Sprintf("%d,%d", l.first, len(l.text))
}

func (l lines) marked(sign string) string {
	var text strings.Builder
	for _, line := range l.text {
		if text.WriteString(sign + line); !strings.HasSuffix(line, "\n") {
			text.WriteString("\n\\ No newline at end of file\n")
		}
	}
	return text.String()
}

// After returns where a line stands once the plan has been written.
func (p *Plan) After(at tfconfig.Pos) tfconfig.Pos {
	for _, c := range p.Changes {
		if c.Name == at.File {
			at.Line = moved(at.Line, string(c.Before), string(c.After))
		}
	}
	return at
}

// before is the inverse of [Plan.After].
func (p *Plan) before(at tfconfig.Pos) tfconfig.Pos {
	for _, c := range p.Changes {
		if c.Name == at.File {
			at.Line = moved(at.Line, string(c.After), string(c.Before))
		}
	}
	return at
}

// moved follows a line from one text to another. One that was replaced is found
// among those that took its place.
func moved(line int, from, to string) int {
	shift := 0
	for _, h := range hunks(from, to) {
		if offset := line - h.from.first; offset < 0 {
			break
		} else if offset < len(h.from.text) {
			return h.to.first + min(offset, max(len(h.to.text)-1, 0))
		}
		shift += len(h.to.text) - len(h.from.text)
	}
	return line + shift
}
