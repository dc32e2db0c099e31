package tfconfig

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Instance is one instance of a data source, resource or module.
type Instance struct {
	Block
	// Key is set if the block has count or for_each.
	Key Expr
}

// Same reports whether both are certainly one instance.
func (i Instance) Same(other Instance) bool {
	call, otherCall := i.Call(), other.Call()
	return i.Address == other.Address && i.Key.Same(other.Key) && (call == otherCall || call != nil && otherCall != nil && call.Same(*otherCall))
}

// Call returns the module block through which a trace reached the block, if any.
func (b Block) Call() *Instance {
	if b.scope.module == nil {
		return nil
	}
	return b.scope.module.call
}

// Attribute returns a reference to one of the instance's attributes.
func (i Instance) Attribute(name string) Expr { return i.attribute(name).lifted() }

func (i Instance) attribute(name string) Expr {
	source := i.String()
	if i.Key.IsSet() {
		source += "[" + i.Key.Source() + "]"
	}
	return Expr{At: i.At, scope: i.scope}.parse(source + "." + name)
}

// Settings returns the block's body as this instance has it, in expressions
// that hold outside the block, and outside a child module that it lies in.
func (i Instance) Settings() (Body, error) {
	body, err := i.ownSettings()
	return body.lifted(), err
}

func (i Instance) ownSettings() (Body, error) {
	body, err := i.Body()
	if err != nil || !i.Key.IsSet() {
		return body, err
	}
	names := bindings{"count.index": i.Key, "each.key": i.Key}
	if collection := body.Get("for_each"); collection.IsSet() {
		value, known := collection.valueAt(i.Key)
		if known {
			names["each.value"] = value
		} else if strings.Contains(string(i.syntax.Range().SliceBytes(i.File.Text)), "each.value") {
			return Body{}, collection.At.Remarkf("each.value of %s depends on whether this is a set or a map", i.Address).
				WithFix("wrap it in toset() or tomap(), or give its variable a type")
		}
	}
	return i.scope.body(i.File, i.syntax, names), nil
}

// valueAt returns each.value for a key of this for_each.
func (e Expr) valueAt(key Expr) (Expr, bool) {
	kind, followed := "", e.Follow()
	switch node := followed.node.(type) {
	case *hclsyntax.ObjectConsExpr, *hclsyntax.ForExpr:
		kind = "map"
	case *hclsyntax.FunctionCallExpr:
		kind = map[string]string{"toset": "set", "tomap": "map", "merge": "map", "zipmap": "map"}[node.Name]
	case *hclsyntax.ScopeTraversalExpr:
		address, rest := addressIn(node.Traversal)
		if len(rest) > 0 {
			break
		}
		kind = "map" // a block with for_each
		if address.Kind == Variable {
			declared, _ := followed.variableSetting(address, "type")
			kind, _, _ = strings.Cut(declared.Source(), "(")
		}
	}
	if kind == "set" {
		return key, true
	}
	return Compose("%s[%s]", e, key), kind == "map" || kind == "object"
}
