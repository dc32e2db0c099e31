package tfconfig

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// String returns the text as a quoted string, in which nothing is evaluated.
func String(text string) Expr { return Expr{}.parse(`"` + escape(text) + `"`) }

func escape(text string) string {
	quoted := hclwrite.TokensForValue(cty.StringVal(text)).Bytes()
	return string(quoted[1 : len(quoted)-1])
}

// Compose fills each %s in the format with an operand.
func Compose(format string, operands ...Expr) Expr {
	sources := make([]any, len(operands))
	for i, operand := range operands {
		sources[i] = operand.Operand()
	}
	return placed(operands).parse(fmt.Sprintf(format, sources...))
}

// placed returns the first of the expressions that comes from a module.
func placed(exprs []Expr) Expr {
	if i := slices.IndexFunc(exprs, func(e Expr) bool { return e.scope.module != nil }); i >= 0 {
		return exprs[i]
	}
	return Expr{}
}

// Join returns one string made of the parts.
func Join(parts ...Expr) Expr {
	var template strings.Builder
	literal := ""
	for _, whole := range parts {
		for _, part := range whole.Pieces() {
			if text, ok := part.Literal(); ok || !part.IsSet() {
				literal += text
				continue
			}
			// A $ before ${ would escape it.
			plain := strings.TrimRight(literal, "$")
			template.WriteString(escape(plain))
			if plain != literal {
				template.WriteString(`${"` + literal[len(plain):] + `"}`)
			}
			template.WriteString("${" + part.Source() + "}")
			literal = ""
		}
	}
	return placed(parts).parse(`"` + template.String() + escape(literal) + `"`)
}

var plainString = regexp.MustCompile(`^"([\w./:-]|\$\{[\w.]+\})+"$`)

// bindings replace names such as count.index when an expression leaves its block.
type bindings map[string]Expr

func (e Expr) bind(names bindings) Expr {
	return e.replace(func(reference hcl.Traversal) (Expr, int) {
		attribute, _ := reference[1].(hcl.TraverseAttr)
		return names[reference.RootName()+"."+attribute.Name], 2
	})
}

// replace asks, of each reference, for what takes the place of how many of its
// first steps. An unset answer leaves it.
func (e Expr) replace(substitute func(reference hcl.Traversal) (with Expr, steps int)) Expr {
	type replacement struct {
		Span
		with Expr
	}
	var replacements []replacement
	for _, reference := range e.node.Variables() {
		if len(reference) < 2 {
			continue
		}
		if with, steps := substitute(reference); with.IsSet() {
			replacements = append(replacements, replacement{spanOf(reference[:steps].SourceRange()), with})
		}
	}
	if replacements == nil {
		return e
	}
	slices.SortFunc(replacements, func(a, b replacement) int { return cmp.Compare(a.Start, b.Start) })
	var source strings.Builder
	whole := spanOf(e.node.Range())
	for _, r := range replacements {
		before, with := string(e.text[whole.Start:r.Start]), r.with.Operand()
		if plainString.MatchString(with) && strings.HasSuffix(before, "${") && e.text[r.End] == '}' { // which can stand in the outer string as it is
			before, with, r.End = strings.TrimSuffix(before, "${"), with[1:len(with)-1], r.End+1
		}
		source.WriteString(before + with)
		whole.Start = r.End
	}
	source.Write(e.text[whole.Start:whole.End])
	if strings.HasPrefix(source.String(), "<<") {
		source.WriteString("\n")
	}
	bound := e.parse(source.String())
	if _, isTemplate := bound.node.(*hclsyntax.TemplateExpr); isTemplate {
		return Join(bound)
	}
	return bound
}
