package migrate

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// heredoc is the contents of one of Terragrunt's generate blocks.
type heredoc struct {
	// span is that of its lines in Terragrunt's file.
	span tfconfig.Span
	// terraform is what Terraform will read, with a reference in place of each of
	// Terragrunt's own ${…}, which are in interpolations.
	terraform      string
	interpolations []string
}

var (
	bareMark = regexp.MustCompile(`terragrunt_(\d+)_`)
	// A mark stands in a string, for a whole string, or outside any.
	mark = regexp.MustCompile(`\$\{terragrunt\.text_(\d+)\}|terragrunt\.text_(\d+)|terragrunt_(\d+)_|\$\{`)
)

// readHeredoc returns false unless the text can be written back exactly. It numbers
// its references on from those of the file's earlier heredocs.
func readHeredoc(file []byte, contents hclsyntax.Expression, earlier []string) (h heredoc, ok bool) {
	h.interpolations = slices.Clone(earlier)
	whole := string(contents.Range().SliceBytes(file))
	lines, _ := lastLine(strings.TrimRight(whole, "\r\n"))
	opening, lines, _ := strings.Cut(lines, "\n")
	if !strings.HasPrefix(opening, "<<") || strings.Contains(lines, "$$$") {
		return h, false
	}
	h.span.Start = contents.Range().Start.Byte + len(opening) + 1
	h.span.End = h.span.Start + len(lines)
	tokens, _ := hclsyntax.LexExpression([]byte(whole+"\n"), "", hcl.InitialPos) // its file has been parsed
	var text strings.Builder
	at, depth := len(opening)+1, 0
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenTemplateInterp:
			if depth++; depth == 1 {
				text.WriteString(strings.ReplaceAll(whole[at:token.Range.Start.Byte], "$${", "${"))
				at = token.Range.Start.Byte
			}
		case hclsyntax.TokenTemplateSeqEnd:
			if depth--; depth == 0 {
				own := whole[at:token.Range.End.Byte]
				if at = token.Range.End.Byte; !slices.Contains(h.interpolations, own) { // so that like values compare alike
					h.interpolations = append(h.interpolations, own)
				}
				fmt.Fprintf(&text, "terragrunt_%d_", slices.Index(h.interpolations, own))
			}
		}
	}
	text.WriteString(strings.ReplaceAll(whole[at:len(opening)+1+len(lines)], "$${", "${"))
	h.terraform = asUnknownInStrings(text.String())
	return h, !strings.Contains(lines, "%{") && h.restore(h.terraform) == lines &&
		!slices.ContainsFunc(h.interpolations[len(earlier):], func(text string) bool { return strings.ContainsAny(text, "\n~") })
}

var computedLine = regexp.MustCompile(`(?m)^[ \t]*(%\{.*\}|terragrunt_\d+_)[ \t]*(\r?)$`)

// skeleton returns the text without the lines that Terragrunt computes whole.
func (h heredoc) skeleton() string { return computedLine.ReplaceAllString(h.terraform, "$2") }

// asUnknownInStrings keeps a mark from being taken for a constant.
func asUnknownInStrings(text string) string {
	tokens, _ := hclsyntax.LexConfig([]byte(text), "", hcl.InitialPos) // the parser reports its errors
	for _, token := range slices.Backward(tokens) {
		if token.Type == hclsyntax.TokenQuotedLit || token.Type == hclsyntax.TokenStringLit {
			text = text[:token.Range.Start.Byte] + bareMark.ReplaceAllString(string(token.Bytes), "$${terragrunt.text_$1}") + text[token.Range.End.Byte:]
		}
	}
	return text
}

// restore turns Terraform's text back into Terragrunt's.
func (h heredoc) restore(terraform string) string {
	return mark.ReplaceAllStringFunc(terraform, func(found string) string {
		groups := mark.FindStringSubmatch(found)
		i, err := strconv.Atoi(groups[1] + groups[2] + groups[3])
		switch {
		case err != nil:
			return "$${"
		case i >= len(h.interpolations): // the author's own, which fails the round trip
			return ""
		case groups[2] != "":
			return `"` + h.interpolations[i] + `"`
		}
		return h.interpolations[i]
	})
}
