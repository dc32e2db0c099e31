package migrate

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

const (
	blanks        = " \t\r"
	byteOrderMark = "\ufeff"
)

// edit replaces a span of a file. Saving through hclwrite would instead lay the
// whole file out anew.
type edit struct {
	file *tfconfig.File
	span tfconfig.Span
	// text is empty for a removal.
	text string
}

// apply works from the end, so that the spans that remain stay true.
func apply(text string, edits []edit) string {
	slices.SortFunc(edits, func(a, b edit) int { return cmp.Compare(b.span.Start, a.span.Start) })
	for _, e := range edits {
		if e.text == "" {
			text = cut(text, e.span)
		} else {
			text = text[:e.span.Start] + e.text + text[e.span.End:]
		}
	}
	return text
}

// cut removes an item with its comma. If that empties its line, the line goes,
// and so does a blank one that no longer separates anything.
func cut(text string, span tfconfig.Span) string {
	head := text[:span.Start]
	tail := strings.TrimLeft(strings.TrimPrefix(strings.TrimLeft(text[span.End:], " \t"), ","), " \t")
	above, start := lastLine(head)
	end, below, _ := strings.Cut(tail, "\n")
	if !isBlank(start) || !isBlank(end) {
		return head + tail
	}
	if strings.HasPrefix(start, byteOrderMark) {
		above = byteOrderMark
	}
	higher, previous := lastLine(strings.TrimSuffix(above, "\n"))
	next, lower, _ := strings.Cut(below, "\n")
	switch {
	case isBlank(previous) && above != "" && above != byteOrderMark && (below == "" || strings.Trim(next, blanks) == "}"):
		return higher + below
	case isBlank(next) && (isBlank(previous) || strings.HasSuffix(strings.TrimRight(previous, blanks), "{")):
		return above + lower
	}
	return above + below
}

// lastLine splits text after its last newline.
func lastLine(text string) (above, line string) {
	start := strings.LastIndexByte(text, '\n') + 1
	return text[:start], text[start:]
}

func isBlank(line string) bool { return strings.Trim(line, blanks+byteOrderMark) == "" }

func isComment(line string) bool {
	line = strings.TrimLeft(line, blanks+byteOrderMark)
	return strings.HasPrefix(line, "#") || strings.HasPrefix(line, "//")
}

// indentAt returns the white space that starts the line of an offset.
func indentAt(text string, offset int) string {
	_, line := lastLine(text[:offset])
	return line[:len(line)-len(strings.TrimLeft(line, " \t"))]
}

func within(inner, outer tfconfig.Span) bool {
	return outer.Start <= inner.Start && inner.End <= outer.End
}

// isAlone reports whether the body holds the item and nothing else.
func isAlone(item tfconfig.Item, body tfconfig.Body) bool {
	text := body.File.Text
	return len(bytes.TrimSpace(slices.Concat(text[body.Braces.Start+1:item.Span.Start], text[item.Span.End:body.Braces.End-1]))) == 0
}

// keepFormatted realigns the neighbours of an edit in a file that passed
// `terraform fmt -check`, so that it still does.
func keepFormatted(before, after []byte) []byte {
	mark := ""
	if bytes.HasPrefix(before, []byte(byteOrderMark)) {
		mark = byteOrderMark
	}
	if mark+tfwrite.Format(string(before[len(mark):])) != string(before) {
		return after
	}
	return []byte(mark + tfwrite.Format(string(after[len(mark):])))
}

// after returns the edit that puts a new block below another, past any comment on its last line.
func after(block tfconfig.Block, text string) edit {
	end := block.Span().End
	file := string(block.File.Text)
	if rest, _, _ := strings.Cut(file[end:], "\n"); !strings.Contains(rest, "/*") {
		end += len(strings.TrimSuffix(rest, "\r"))
	}
	return edit{block.File, tfconfig.Span{Start: end, End: end}, indented("\n\n"+text, block)}
}

// before returns the edit that puts a new block above another, and above the comments that lead to it.
func before(block tfconfig.Block, text string) edit {
	file := string(block.File.Text)
	start := block.Span().Start
	for above, line := lastLine(file[:start]); isBlank(line) || isComment(line); {
		start = len(above) + len(line) - len(strings.TrimLeft(line, blanks+byteOrderMark))
		if above, line = lastLine(strings.TrimSuffix(above, "\n")); isBlank(line) || strings.Contains(line, "*/") {
			break
		}
	}
	return edit{block.File, tfconfig.Span{Start: start, End: start}, indented(text+"\n\n", block) + indentAt(file, block.Span().Start)}
}

// indented fits the lines after the first to a block's file and margin.
func indented(text string, block tfconfig.Block) string {
	file := string(block.File.Text)
	return layout{outer: indentAt(file, block.Span().Start), newline: newlineOf(file)}.indent(text)
}
