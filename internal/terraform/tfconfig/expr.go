package tfconfig

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// Expr is an expression that can be written again elsewhere in its module. The
// zero Expr is a setting that is not there.
type Expr struct {
	At Pos

	node hclsyntax.Expression
	// text is what the node's ranges index.
	text  []byte
	scope scope
	// file is nil for an expression that was composed.
	file *File
}

func (s scope) expr(f *File, node hclsyntax.Expression) Expr {
	return Expr{At: Pos{f.Name, node.Range().Start.Line}, node: node, text: f.Text, scope: s, file: f}
}

// part returns one of the expression's own nodes.
func (e Expr) part(node hclsyntax.Expression) Expr {
	if e.node = node; e.file != nil {
		e.At.Line = node.Range().Start.Line
	}
	return e
}

// parse returns new source as an expression with e's place and scope.
func (e Expr) parse(source string) Expr {
	e.text, e.file = []byte(source), nil
	e.node, _ = hclsyntax.ParseExpression(e.text, "", hcl.InitialPos) // whatever is written is parsed again as a whole
	return e
}

// Pieces splits a template that has no directive, and returns all else whole.
func (e Expr) Pieces() []Expr {
	if wrapped, ok := e.node.(*hclsyntax.TemplateWrapExpr); ok {
		return []Expr{e.part(wrapped.Wrapped)}
	}
	template, ok := e.node.(*hclsyntax.TemplateExpr)
	if !ok || len(template.Parts) == 0 || strings.Contains(e.written(), "%{") {
		return []Expr{e}
	}
	pieces := make([]Expr, len(template.Parts))
	for i, part := range template.Parts {
		pieces[i] = e.part(part)
	}
	return pieces
}

// IsSet reports whether the setting is there.
func (e Expr) IsSet() bool { return e.node != nil }

// Or returns e, or else the other if e is not set.
func (e Expr) Or(other Expr) Expr {
	if e.IsSet() {
		return e
	}
	return other
}

func (e Expr) written() string {
	if e.node == nil {
		return ""
	}
	return strings.ReplaceAll(string(e.node.Range().SliceBytes(e.text)), "\r\n", "\n")
}

// Source returns the expression as its author wrote it, but a heredoc as a
// quoted string, which can stand in a list.
func (e Expr) Source() string {
	source := e.written()
	if strings.HasPrefix(source, "<<") && !strings.Contains(source, "%{") {
		return Join(e).written()
	}
	if e.isOperation() && strings.Contains(source, "\n") { // it stood within brackets
		return "(" + source + ")"
	}
	return source
}

// Operand is [Expr.Source] in any parentheses that it needs beside an operator.
func (e Expr) Operand() string {
	if e.isOperation() {
		return "(" + e.written() + ")"
	}
	return e.Source()
}

func (e Expr) isOperation() bool {
	switch e.node.(type) {
	case *hclsyntax.ConditionalExpr, *hclsyntax.BinaryOpExpr, *hclsyntax.UnaryOpExpr, *hclsyntax.SplatExpr:
		return true
	}
	return false
}

// Condition is [Expr.Source] in any parentheses that it needs before a ?.
func (e Expr) Condition() string {
	if _, isChoice := e.node.(*hclsyntax.ConditionalExpr); isChoice {
		return e.Operand()
	}
	return e.Source()
}

// Same reports whether both are written alike, but for white space.
func (e Expr) Same(other Expr) bool {
	return slices.Equal(strings.Fields(e.Follow().Source()), strings.Fields(other.Follow().Source()))
}

// Literal returns a string, number or boolean that is written in place.
func (e Expr) Literal() (string, bool) {
	switch node := e.node.(type) {
	case *hclsyntax.LiteralValueExpr:
		if node.Val.Type() == cty.Number {
			return e.written(), true
		}
		return textOf(node.Val)
	case *hclsyntax.TemplateWrapExpr:
		return e.part(node.Wrapped).Literal()
	case *hclsyntax.TemplateExpr:
		var whole strings.Builder
		for _, part := range node.Parts {
			text, ok := e.part(part).Literal()
			if !ok {
				return "", false
			}
			whole.WriteString(text)
		}
		return whole.String(), true
	}
	return "", false
}

func textOf(value cty.Value) (string, bool) {
	switch {
	case value.IsNull() || !value.IsKnown():
		return "", false
	case value.Type() == cty.Bool:
		return fmt.Sprint(value.True()), true
	case value.Type() == cty.String:
		return value.AsString(), true
	}
	return "", false
}

// Constant is [Expr.Literal] for a value that may stand in a local.
func (e Expr) Constant() (string, bool) { return e.Follow().Literal() }

// Is reports whether the expression is this constant.
func (e Expr) Is(text string) bool {
	constant, ok := e.Constant()
	return ok && constant == text
}

// CutPrefix returns the rest of a string that is written with the prefix.
func (e Expr) CutPrefix(prefix string) (Expr, bool) {
	head, rest := e.head()
	after, found := strings.CutPrefix(head, prefix)
	switch {
	case !found:
		return e, false
	case after == "" && len(rest) == 1:
		return rest[0], true
	}
	return Join(append([]Expr{e.parse(String(after).Source())}, rest...)...), true
}

// head returns the text that a string is known to start with, and what follows.
func (e Expr) head() (text string, rest []Expr) {
	for rest = e.Pieces(); len(rest) > 0; rest = rest[1:] {
		piece, ok := rest[0].Literal()
		if !ok {
			break
		}
		text += piece
	}
	return text, rest
}

// Argument returns the only argument of a call of the function.
func (e Expr) Argument(function string) (Expr, bool) {
	e = e.Follow()
	if call, ok := e.node.(*hclsyntax.FunctionCallExpr); ok && call.Name == function && len(call.Args) == 1 && !call.ExpandFinal {
		return e.part(call.Args[0]), true
	}
	return Expr{}, false
}

// List returns the items of a list that is written out.
func (e Expr) List() ([]Expr, bool) {
	e = e.Follow()
	tuple, ok := e.node.(*hclsyntax.TupleConsExpr)
	if !ok {
		return nil, false
	}
	items := make([]Expr, len(tuple.Exprs))
	for i, item := range tuple.Exprs {
		items[i] = e.part(item)
	}
	return items, true
}
