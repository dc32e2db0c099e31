package tfconfig

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

const (
	// hiddenRoot starts a reference to what a child module does not show its
	// caller. Most settings are never used, so that is no error until [CheckLifted].
	hiddenRoot = "hidden_in_child_module"
	// maxLifts bounds the references that one expression may rest on.
	maxLifts = 200
)

// lifted returns a child module's expression as the first module of the trace can
// write it: with its arguments for the child's variables, and outputs for the rest.
func (e Expr) lifted() Expr {
	budget := maxLifts
	return e.lift(&budget)
}

func (b Body) lifted() Body {
	b.Items, b.When, b.isLifted = slices.Clone(b.Items), b.When.lifted(), true
	for i, item := range b.Items {
		b.Items[i].Value = item.Value.lifted()
	}
	return b
}

func (e Expr) lift(budget *int) Expr {
	if !e.IsSet() || e.scope.module == nil || e.scope.module.call == nil {
		return e
	}
	lifted := e.replace(func(reference hcl.Traversal) (Expr, int) { return e.liftReference(reference, budget) })
	if CheckLifted(lifted) != nil {
		lifted = e.asOutput(budget).Or(lifted)
	}
	lifted.At, lifted.scope = e.At, e.scope.outermost()
	return lifted
}

func (s scope) outermost() scope {
	for s.module.call != nil {
		s = s.module.call.scope
	}
	return s
}

func (e Expr) liftReference(reference hcl.Traversal, budget *int) (with Expr, steps int) {
	address, rest := addressIn(reference)
	whole, call := e.parse(string(reference.SourceRange().SliceBytes(e.text))), e.scope.module.call
	steps = len(reference) - len(rest)
	switch *budget--; {
	case *budget < 0:
	case address.Type == "path" && address.Name == "module":
		with = Join(Expr{scope: call.scope}.parse("path.module").lift(budget), String("/"+path.Clean(call.LocalSource())))
	case address.Type == "path" || address.Type == "terraform":
		return Expr{}, 0
	case address.Kind == Variable:
		with = e.argument(address, budget)
	case address.Kind == Local:
		if value, left, err := whole.follow(nil); err == nil && len(left) == 0 {
			return value.lift(budget), len(reference)
		} else if value, err = e.local(address); err == nil {
			with = value.lift(budget)
		}
	default:
		with, steps = whole.asOutput(budget).Or(whole.asConfigured().lift(budget)), len(reference)
	}
	if !with.IsSet() {
		return e.parse(hiddenRoot + "." + whole.written()), len(reference)
	}
	return with, steps
}

// argument returns a variable's value, unless Terraform may fill a part of it in.
func (e Expr) argument(variable Address, budget *int) Expr {
	arguments, err := e.scope.module.call.ownSettings()
	given, isGiven := arguments.Item(variable.Name)
	fallback, declared := e.variableDefault(variable)
	kind, _ := e.variableSetting(variable, "type")
	nullable, _ := e.variableSetting(variable, "nullable")
	switch {
	case err != nil || !declared || e.scope.module.call.Sole() != nil || strings.Contains(kind.Source(), "optional("):
		return Expr{}
	case !isGiven:
		return fallback.converted(kind)
	case nullable.Is("false") && fallback.IsSet() && given.Value.MayBeEmpty():
		return Expr{}
	}
	return given.Value.lift(budget).converted(kind)
}

// converted returns an argument as its variable's type makes it, which can decide
// a comparison or an order. It is unset if no one function does that.
func (e Expr) converted(kind Expr) Expr {
	wanted := strings.Join(strings.Fields(kind.Source()), "")
	function := map[string]string{"string": "tostring", "bool": "tobool", "number": "tonumber", "list(string)": "tolist", "set(string)": "toset", "map(string)": "tomap"}[wanted]
	switch own := e.typeName(); {
	case !e.IsSet() || wanted == "" || wanted == "any" || wanted == own || wanted == "string" && own == "": // the last is as good as always a string
		return e
	case function != "":
		return Compose(function+"(%s)", e)
	case convertingType.MatchString(wanted):
		return Expr{}
	}
	return e
}

var convertingType = regexp.MustCompile(`\b(set\(|bool\b|number\b)`)

// typeName returns the type of a literal, or the declared one of a variable, or "".
func (e Expr) typeName() string {
	switch node := e.Follow().node.(type) {
	case *hclsyntax.LiteralValueExpr:
		if !node.Val.IsNull() {
			return node.Val.Type().FriendlyName()
		}
	case *hclsyntax.ScopeTraversalExpr:
		if address, rest := addressIn(node.Traversal); address.Kind == Variable && len(rest) == 0 {
			kind, _ := e.variableSetting(address, "type")
			return strings.Join(strings.Fields(kind.Source()), "")
		}
	}
	return ""
}

// asOutput returns the reference to an output that has this value, if there is one.
func (e Expr) asOutput(budget *int) Expr {
	origin, err := e.Trace("")
	for _, block := range e.scope.module.Blocks(output) {
		value := block.outputValue()
		other, otherErr := value.Trace("")
		sameOrigin := err == nil && otherErr == nil && origin.Same(other.Instance) && !strings.Contains(value.Follow().Source()+e.Follow().Source(), "https://") &&
			slices.EqualFunc(origin.Path, other.Path, func(a, b Step) bool { return a.Function == b.Function && a.Key.Same(b.Key) })
		if (sameOrigin || value.Same(e)) && block.Sole() == nil {
			return e.scope.module.call.attribute(block.Name).lift(budget)
		}
	}
	return Expr{}
}

// asConfigured returns what a resource's or data source's block sets the attribute to.
func (e Expr) asConfigured() Expr {
	origin, err := e.Trace("")
	if err != nil || origin.Kind == ModuleUse || !origin.Path.Is("*") {
		return Expr{}
	}
	settings, _ := origin.ownSettings() // which has none if it fails
	name, _ := origin.Path[0].Key.Literal()
	if _, mayIgnore := settings.Item("lifecycle"); mayIgnore || settings.Get(name).MayBeEmpty() {
		return Expr{}
	}
	return settings.Get(name)
}

// CheckLifted fails for an expression that needs what only a child module knows.
func CheckLifted(exprs ...Expr) error {
	for _, e := range exprs {
		if !e.IsSet() {
			continue
		}
		for _, reference := range hclsyntax.Variables(e.node) {
			if reference.RootName() == hiddenRoot {
				name := strings.TrimPrefix(string(reference.SourceRange().SliceBytes(e.text)), hiddenRoot+".")
				return e.At.Remarkf("its credential rests on %s, which only the child module knows", name).WithFix("give that module an output with this value, and run this again")
			}
		}
	}
	return nil
}
