package migrate

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// changes are those to one body's items.
type changes struct {
	removed []string
	// values are attributes to set, as name and source. One wins over a removal.
	// The body has the first, and any that it lacks follow that one.
	values [][2]string
	// inner is a body within the item innerItem, with its new text.
	innerItem string
	inner     edit
	// last is a formatted item to add at the end.
	last string
	// isTight says that no blank line comes before it.
	isTight bool
}

func (c *changes) remove(names ...string) { c.removed = append(c.removed, names...) }

func (c *changes) set(name, source string) { c.values = append(c.values, [2]string{name, source}) }

// setWhen is [changes.set] for a value that is null without the condition, if there is one.
func (c *changes) setWhen(when tfconfig.Expr, name, source string) {
	if when.IsSet() {
		source = when.Condition() + " ? " + source + " : null"
	}
	c.set(name, source)
}

func (c *changes) within(item string, span tfconfig.Span, text string) {
	c.innerItem, c.inner = item, edit{span: span, text: text}
}

func (c *changes) value(name string) (string, bool) {
	if i := slices.IndexFunc(c.values, func(value [2]string) bool { return value[0] == name }); i >= 0 {
		return c.values[i][1], true
	}
	return "", false
}

func (c *changes) touches(name string) bool {
	_, isSet := c.value(name)
	return isSet || slices.Contains(c.removed, name)
}

// layout is how a body's author writes.
type layout struct {
	// outer is the indent of the body's braces, and step what each level adds.
	outer, step, newline string
}

func layoutOf(body tfconfig.Body, text string) layout {
	l := layout{outer: indentAt(text, body.Braces.Start), step: "  ", newline: newlineOf(text)}
	if len(body.Items) == 0 {
		return l
	}
	if step, ok := strings.CutPrefix(indentAt(text, body.Items[0].Span.Start), l.outer); ok {
		l.step = cmp.Or(step, l.step)
	}
	return l
}

func newlineOf(text string) string {
	if line, _, _ := strings.Cut(text, "\n"); strings.HasSuffix(line, "\r") {
		return "\r\n"
	}
	return "\n"
}

// place fits formatted text into the body, at the start of an item.
func (l layout) place(formatted string) string {
	lines := strings.Split(formatted, "\n")
	for i := 1; i < len(lines); i++ {
		if content := strings.TrimLeft(lines[i], " "); content != "" {
			lines[i] = l.outer + strings.Repeat(l.step, 1+(len(lines[i])-len(content))/2) + content
		}
	}
	return strings.Join(lines, l.newline)
}

// indent is [layout.place] for text that stands beside the body.
func (l layout) indent(formatted string) string {
	lines := strings.Split(formatted, "\n")
	for i := 1; i < len(lines); i++ {
		if lines[i] != "" {
			lines[i] = l.outer + lines[i]
		}
	}
	return strings.Join(lines, l.newline)
}

// applyTo returns the body's new text, from { to }.
func (c *changes) applyTo(body tfconfig.Body) string {
	text := string(body.File.Text)
	l := layoutOf(body, text)
	var edits []edit
	for _, item := range body.Items {
		e := edit{span: item.Span, text: c.itemText(item, text, l)}
		if len(c.values) > 0 && item.Name == c.values[0][0] {
			e.text += c.newAttributes(body, l)
		}
		edits = append(edits, e)
	}
	var lines string
	if _, closing := lastLine(text[:body.Braces.End-1]); isBlank(closing) {
		lines = strings.TrimSuffix(apply(text[:body.Braces.End], edits)[body.Braces.Start:], "}")
	} else {
		lines = l.spread(body, text, edits)
	}
	lines, closing := lastLine(lines)
	return c.withLast(lines, l) + closing + "}"
}

func (c *changes) newAttributes(body tfconfig.Body, l layout) (text string) {
	for _, value := range c.values {
		if _, found := body.Item(value[0]); !found {
			text += l.newline + l.outer + l.step + l.place(tfwrite.Format(value[0]+" = "+value[1]))
		}
	}
	return text
}

// withLast adds the last item to a body's lines, after a blank one.
func (c *changes) withLast(lines string, l layout) string {
	if c.last == "" {
		return lines
	}
	if _, previous := lastLine(strings.TrimSuffix(lines, "\n")); !c.isTight && !isBlank(previous) && strings.Count(lines, "\n") > 1 {
		lines += l.newline
	}
	return lines + l.outer + l.step + l.place(c.last) + l.newline
}

// itemText returns an item as it is to be, which is "" if it goes.
func (c *changes) itemText(item tfconfig.Item, text string, l layout) string {
	old := text[item.Span.Start:item.Span.End]
	if value, isSet := c.value(item.Name); isSet {
		const stand = "name ="
		replaced := old[:strings.IndexAny(old, "=:")+1] + l.place(strings.TrimPrefix(tfwrite.Format(stand+" "+value), stand))
		return l.lostComments(old, replaced) + replaced
	}
	switch {
	case slices.Contains(c.removed, item.Name):
		return ""
	case item.Name == c.innerItem:
		return text[item.Span.Start:c.inner.span.Start] + c.inner.text + text[c.inner.span.End:item.Span.End]
	}
	return old
}

// lostComments returns those of an item that its replacement lacks, as lines to
// stand above it.
func (l layout) lostComments(old, replaced string) (lines string) {
	tokens, _ := hclsyntax.LexConfig([]byte(old), "", hcl.InitialPos) // its file has been parsed
	for _, token := range tokens {
		if comment := strings.TrimSpace(string(token.Bytes)); token.Type == hclsyntax.TokenComment && !strings.Contains(replaced, comment) {
			lines += comment + l.newline + l.outer + l.step
		}
	}
	return lines
}

// spread gives each item of a one-line body, and each comment, a line of its own.
// The result ends before the closing brace.
func (l layout) spread(body tfconfig.Body, text string, items []edit) string {
	lines, at := "{"+l.newline, body.Braces.Start+1
	closing := body.Braces.End - 1
	for _, item := range append(items, edit{span: tfconfig.Span{Start: closing, End: closing}}) {
		for _, line := range []string{strings.Trim(text[at:item.span.Start], blanks+",\n"), item.text} {
			if line != "" {
				lines += l.outer + l.step + line + l.newline
			}
		}
		at = item.span.End
	}
	return lines + l.outer
}
