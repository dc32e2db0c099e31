package tfconfig

import (
	"regexp"
	"slices"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// maxEmptyDepth bounds the branches that [Expr.MayBeEmpty] looks into.
const maxEmptyDepth = 8

// Both returns the condition that a and then b hold. Either may be unset, which
// means always.
func Both(a, b Expr) Expr {
	if !a.IsSet() || !b.IsSet() || a.Same(b) {
		return a.Or(b)
	}
	if and, ok := b.node.(*hclsyntax.BinaryOpExpr); ok && and.Op == hclsyntax.OpLogicalAnd && (a.Same(b.part(and.LHS)) || a.Same(b.part(and.RHS))) {
		return b
	}
	return Compose("%s ? %s : false", a, b) // && may evaluate b where it is an error
}

// Not returns the opposite condition.
func Not(condition Expr) Expr {
	followed := condition.Follow()
	switch node := followed.node.(type) {
	case *hclsyntax.UnaryOpExpr:
		if node.Op == hclsyntax.OpLogicalNot {
			return followed.part(node.Val)
		}
	case *hclsyntax.BinaryOpExpr:
		switch node.Op {
		case hclsyntax.OpEqual:
			return Compose("%s != %s", followed.part(node.LHS), followed.part(node.RHS))
		case hclsyntax.OpNotEqual:
			return Compose("%s == %s", followed.part(node.LHS), followed.part(node.RHS))
		}
	}
	return Compose("!%s", condition)
}

// Given returns the condition that a value is neither null nor "". It is unset
// for a value that is not expected to be either.
func (e Expr) Given() Expr {
	if !e.MayBeEmpty() {
		return Expr{}
	}
	return Compose(`%[1]s != null && %[1]s != ""`, e)
}

// Optional splits `condition ? value : nothing`, or its mirror image. For any
// other expression, when is unset.
func (e Expr) Optional() (value, when Expr) {
	followed := e.Follow()
	choice, ok := followed.node.(*hclsyntax.ConditionalExpr)
	if !ok {
		return e, Expr{}
	}
	condition, yes, no := followed.part(choice.Condition), followed.part(choice.TrueResult), followed.part(choice.FalseResult)
	switch {
	case no.IsEmpty():
		return yes, condition
	case yes.IsEmpty():
		return no, Not(condition)
	}
	return e, Expr{}
}

// IsEmpty reports whether the value is certainly null, "", [] or {}.
func (e Expr) IsEmpty() bool {
	followed := e.Follow()
	if choice, ok := followed.node.(*hclsyntax.ConditionalExpr); ok {
		return followed.part(choice.TrueResult).isEmptyValue() && followed.part(choice.FalseResult).isEmptyValue()
	}
	return e.isEmptyValue()
}

func (e Expr) isEmptyValue() bool {
	switch node := e.Follow().node.(type) {
	case nil:
		return true
	case *hclsyntax.LiteralValueExpr:
		return node.Val.IsNull()
	case *hclsyntax.TupleConsExpr:
		return len(node.Exprs) == 0
	case *hclsyntax.ObjectConsExpr:
		return len(node.Items) == 0
	}
	return e.Is("")
}

// MayBeEmpty reports whether the module allows for a string being null or "". A
// variable does so by its default. Without one it counts as given: Terraform
// refuses a null argument, and kube-cred takes "" as no value.
func (e Expr) MayBeEmpty() bool { return e.mayBeEmpty(maxEmptyDepth) }

func (e Expr) mayBeEmpty(depth int) bool {
	if e.IsEmpty() || depth == 0 {
		return true
	}
	base, path, err := e.follow(nil)
	if err != nil {
		return true
	}
	switch node := base.node.(type) {
	case *hclsyntax.LiteralValueExpr:
		return false
	case *hclsyntax.TemplateExpr:
		return !slices.ContainsFunc(node.Parts, func(part hclsyntax.Expression) bool {
			text, _ := base.part(part).Literal()
			return text != ""
		})
	case *hclsyntax.ConditionalExpr:
		return len(path) > 0 || base.part(node.TrueResult).mayBeEmpty(depth-1) || base.part(node.FalseResult).mayBeEmpty(depth-1)
	case *hclsyntax.FunctionCallExpr:
		return len(path) > 0 || !slices.Contains([]string{"format", "coalesce", "split", "pathexpand", "abspath"}, node.Name)
	case *hclsyntax.ScopeTraversalExpr:
		address, rest := addressIn(node.Traversal)
		if address.Kind != Variable {
			return address.Kind == Resource && address.Type == "each"
		}
		if base.IsDynamicCredential() {
			return false
		}
		fallback, declared := base.variableDefault(address)
		return !declared || len(rest)+len(path) > 0 || fallback.IsSet() && fallback.IsEmpty()
	}
	return true
}

var dynamicCredential = regexp.MustCompile(`^var\.tfc_\w+_dynamic_credentials\b.*\.(shared_\w+_file|\w+_file_path|token_filename|credentials|address)$`)

// IsDynamicCredential reports whether the value is one that HCP Terraform always
// gives a run with dynamic credentials: a file's path, or Vault's address.
func (e Expr) IsDynamicCredential() bool { return dynamicCredential.MatchString(e.Follow().Source()) }

// Usual returns the constant, or the default of the variable, that a value is.
func (e Expr) Usual() (string, bool) {
	e = e.Follow()
	if reference, ok := e.node.(*hclsyntax.ScopeTraversalExpr); ok {
		if address, rest := addressIn(reference.Traversal); address.Kind == Variable && len(rest) == 0 {
			e, _ = e.variableDefault(address)
		}
	}
	return e.Literal()
}

func (e Expr) variableDefault(address Address) (fallback Expr, declared bool) {
	return e.variableSetting(address, "default")
}

// variableSetting returns even a null, which [Body.Get] does not.
func (e Expr) variableSetting(address Address, name string) (setting Expr, declared bool) {
	block, found, err := e.scope.lookUp(address)
	if err != nil || !found || block.syntax == nil {
		return Expr{}, false
	}
	if attribute := block.syntax.Body.Attributes[name]; attribute != nil {
		setting = e.scope.expr(block.File, attribute.Expr)
	}
	return setting, true
}
