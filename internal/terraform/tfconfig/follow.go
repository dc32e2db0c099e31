package tfconfig

import (
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// maxHops ends the walk through locals that refer to each other.
const maxHops = 200

// Step is an attribute or index, or else a function of one argument.
type Step struct {
	Key      Expr
	Function string
}

// Path is what is done to a value, in order.
type Path []Step

// Is matches each step with an attribute's name, a function such as
// "jsondecode()", or "*" for any attribute.
func (p Path) Is(steps ...string) bool {
	return slices.EqualFunc(p, steps, func(step Step, want string) bool {
		if step.Function != "" {
			return want == step.Function+"()"
		}
		return want == "*" || step.Key.Is(want)
	})
}

// Without returns the path less a final call of the function.
func (p Path) Without(function string) Path {
	if last := len(p) - 1; last >= 0 && p[last].Function == function {
		return p[:last]
	}
	return p
}

func (e Expr) pathOf(traversal hcl.Traversal) Path {
	var path Path
	for _, step := range traversal {
		var key cty.Value
		switch step := step.(type) {
		case hcl.TraverseAttr:
			key = cty.StringVal(step.Name)
		case hcl.TraverseIndex:
			key = step.Key
		default:
			continue
		}
		source := "null"
		if text, ok := textOf(key); ok {
			source = String(text).Source()
		} else if key.Type() == cty.Number {
			index, _ := key.AsBigFloat().Int64()
			source = strconv.FormatInt(index, 10)
		}
		path = append(path, Step{Key: e.parse(source)})
	}
	return path
}

// addressIn splits a reference into the block that it names and the rest.
func addressIn(reference hcl.Traversal) (Address, hcl.Traversal) {
	words := []string{reference.RootName()}
	for _, step := range reference[1:min(3, len(reference))] {
		attribute, ok := step.(hcl.TraverseAttr)
		if !ok {
			break
		}
		words = append(words, attribute.Name)
	}
	switch kind := Kind(words[0]); {
	case len(words) < 2:
		return Address{}, nil
	case kind == Local || kind == Variable || kind == ModuleUse:
		return Address{Kind: kind, Name: words[1]}, reference[2:]
	case len(words) == 3 && (kind == Data || kind == Ephemeral || kind == Resource):
		return Address{kind, words[1], words[2]}, reference[3:]
	}
	return Address{Resource, words[0], words[1]}, reference[2:]
}

// Follow returns the expression that gives a value, if that is found through
// locals and the objects and lists in them. Otherwise it returns e.
func (e Expr) Follow() Expr {
	if base, path, err := e.follow(nil); err == nil && len(path) == 0 {
		return base
	}
	return e
}

// follow goes inwards as far as the value stays the same. It returns where it
// stopped, and what remains to be applied there of the path.
func (e Expr) follow(path Path) (Expr, Path, error) {
	start := e.At
	for range maxHops {
		switch node := e.node.(type) {
		case *hclsyntax.ParenthesesExpr:
			e = e.part(node.Expression)
		case *hclsyntax.TemplateWrapExpr:
			e = e.part(node.Wrapped)
		case *hclsyntax.RelativeTraversalExpr:
			e, path = e.part(node.Source), append(e.pathOf(node.Traversal), path...)
		case *hclsyntax.IndexExpr:
			e, path = e.part(node.Collection), append(Path{{Key: e.part(node.Key)}}, path...)
		case *hclsyntax.ObjectConsExpr, *hclsyntax.TupleConsExpr:
			item, ok := e.item(path)
			if !ok {
				return e, path, nil
			}
			e, path = item, path[1:]
		case *hclsyntax.ScopeTraversalExpr:
			address, rest := addressIn(node.Traversal)
			if address.Kind != Local {
				return e, path, nil
			}
			value, err := e.local(address)
			if err != nil {
				return e, path, err
			}
			e, path = value, append(e.pathOf(rest), path...)
		default:
			return e, path, nil
		}
	}
	return e, path, start.Remarkf("its locals refer to each other without end")
}

func (e Expr) local(address Address) (Expr, error) {
	block, err := e.definition(address)
	switch {
	case err != nil:
		return Expr{}, err
	case block.value == nil:
		return Expr{}, block.inJSON()
	}
	return e.scope.expr(block.File, block.value), nil
}

func (e Expr) definition(address Address) (Block, error) {
	block, found, err := e.scope.lookUp(address)
	if err == nil && !found {
		err = e.At.Remarkf("%s is not defined in this directory", address)
	}
	return block, err
}

// item takes the path's first step into an object or list that is written out.
// Only a literal key counts, as one in a local could lead back here.
func (e Expr) item(path Path) (Expr, bool) {
	if len(path) == 0 {
		return Expr{}, false
	}
	key, ok := path[0].Key.Literal()
	if !ok {
		return Expr{}, false
	}
	if tuple, ok := e.node.(*hclsyntax.TupleConsExpr); ok {
		index, err := strconv.Atoi(key)
		if err != nil || index < 0 || index >= len(tuple.Exprs) {
			return Expr{}, false
		}
		return e.part(tuple.Exprs[index]), true
	}
	object, _ := e.Object()
	item, ok := object.Item(key)
	return item.Value, ok
}

// describe names an expression's form without quoting it.
func (e Expr) describe() string {
	switch node := e.node.(type) {
	case *hclsyntax.FunctionCallExpr:
		return "the result of " + node.Name + "()"
	case *hclsyntax.ConditionalExpr:
		return "a choice between two values"
	case *hclsyntax.ScopeTraversalExpr:
		if address, _ := addressIn(node.Traversal); address.Kind != "" {
			return address.String()
		}
	}
	if _, ok := e.Literal(); ok || strings.HasPrefix(e.written(), "<<") {
		return "written in the file"
	}
	return "computed"
}
