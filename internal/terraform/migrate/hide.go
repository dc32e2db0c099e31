package migrate

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// elided stands for a value that may be a secret.
const elided = "…"

var urlPassword = regexp.MustCompile(`://([^/\s"]+)@`)

// mask marks the bytes of a file that a diff must not show.
type mask struct {
	text   []byte
	hidden []bool
	// original is the file before the migration. What it lacks is ours, and no secret.
	original []byte
	comments map[string]bool
}

// shownLines returns the file's lines, less the values that may be secrets.
func shownLines(text, original []byte) []string {
	m := mask{text, make([]bool, len(text)), original, map[string]bool{}}
	tokens, _ := hclsyntax.LexConfig(original, "", hcl.InitialPos)
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment {
			m.comments[string(bytes.TrimSpace(token.Bytes))] = true
		}
	}
	parsed, _ := hclsyntax.ParseConfig(text, "", hcl.InitialPos) // only a file that parses is changed
	for _, block := range parsed.Body.(*hclsyntax.Body).Blocks {
		if block.Type == "locals" { // whose names say nothing certain
			m.hideValues(block)
		}
		_ = hclsyntax.VisitAll(block, m.visit) // which returns only what visit does
	}
	m.hideComments()
	for _, found := range urlPassword.FindAllSubmatchIndex(text, -1) {
		m.hide(found[2], found[3])
	}
	var shown strings.Builder
	for i, b := range text {
		if !m.hidden[i] {
			shown.WriteByte(b)
		} else if i == 0 || !m.hidden[i-1] {
			shown.WriteString(elided)
		}
	}
	return slices.Collect(strings.Lines(shown.String()))
}

// hide keeps line ends, so that the lines keep their numbers.
func (m mask) hide(start, end int) {
	for i := start; i < end; i++ {
		m.hidden[i] = m.text[i] != '\n' && m.text[i] != '\r'
	}
}

// hideValues hides the text and numbers that are written out. References stay.
func (m mask) hideValues(root hclsyntax.Node) {
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics {
		if literal, ok := node.(*hclsyntax.LiteralValueExpr); ok && !slices.Contains([]string{"null", "true", "false"}, m.source(literal)) && m.source(literal) != `""` {
			m.hide(literal.SrcRange.Start.Byte, literal.SrcRange.End.Byte)
		}
		return nil
	})
}

func (m mask) source(node hclsyntax.Node) string { return string(node.Range().SliceBytes(m.text)) }

func (m mask) unquoted(node hclsyntax.Node) string { return strings.Trim(m.source(node), `"`) }

func (m mask) visit(node hclsyntax.Node) hcl.Diagnostics {
	settings := map[string]hclsyntax.Expression{}
	switch node := node.(type) {
	case *hclsyntax.Body:
		for name, attribute := range node.Attributes {
			settings[name] = attribute.Expr
		}
	case *hclsyntax.ObjectConsExpr:
		for _, item := range node.Items {
			settings[m.unquoted(item.KeyExpr)] = item.ValueExpr
		}
	case *hclsyntax.TupleConsExpr:
		m.hideSecretArgs(node.Exprs)
	}
	for name, value := range settings {
		switch {
		case name == "env":
			m.hideEnv(value)
		case name == "client_key" || sources.NamedLikeSecret(name), name == "args" && !m.isKnownProgram(settings["command"]):
			m.hideValues(value)
		}
	}
	return nil
}

// hideEnv shows only the variables that the migration adds.
func (m mask) hideEnv(env hclsyntax.Expression) {
	m.hideValues(env)
	_ = hclsyntax.VisitAll(env, func(node hclsyntax.Node) hcl.Diagnostics {
		if object, ok := node.(*hclsyntax.ObjectConsExpr); ok {
			for _, item := range object.Items {
				if value := item.ValueExpr.Range(); !bytes.Contains(m.original, []byte(m.unquoted(item.KeyExpr))) {
					clear(m.hidden[value.Start.Byte:value.End.Byte])
				}
			}
		}
		return nil
	})
}

func (m mask) isKnownProgram(command hclsyntax.Expression) bool {
	if command == nil {
		return false
	}
	name := path.Base(m.unquoted(command))
	return name == kubeconfig.Command || strings.HasPrefix(name, "ephemeral."+tfwrite.InstallerType+".") ||
		slices.ContainsFunc(Rules(), func(rule rules.Rule) bool { return slices.Contains(rule.Programs, name) && rule.Recognises == nil })
}

// hideSecretArgs hides a secret flag's value, and the arguments of a program after --.
func (m mask) hideSecretArgs(args []hclsyntax.Expression) {
	for i, arg := range args {
		flag, _, joined := strings.Cut(m.unquoted(arg), "=")
		var secrets []hclsyntax.Expression
		switch {
		case flag == "--":
			secrets = args[i+1:]
		case !strings.HasPrefix(flag, "-") || flag == "--credentials" || !sources.NamedLikeSecret(flag):
		case joined:
			secrets = args[i : i+1]
		default:
			secrets = args[i+1 : min(i+2, len(args))]
		}
		for _, secret := range secrets {
			m.hideValues(secret)
		}
	}
}

// hideComments hides the author's own, which are shown only because they lie in or beside what changes.
func (m mask) hideComments() {
	tokens, _ := hclsyntax.LexConfig(m.text, "", hcl.InitialPos)
	for _, token := range tokens {
		if token.Type == hclsyntax.TokenComment && m.comments[string(bytes.TrimSpace(token.Bytes))] {
			m.hide(token.Range.Start.Byte, token.Range.End.Byte)
		}
	}
}
