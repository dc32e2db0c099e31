package tfconfig

import (
	"cmp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Use is one reference.
type Use struct {
	At Pos
	// Keys are the attributes and indexes that it is known to go on with.
	Keys []string
}

// Uses is every reference in a module.
type Uses struct {
	parsed map[Address][]Use
	// unparsed are searched as text.
	unparsed []*File
}

// Uses indexes the module's references.
func (m *Module) Uses() Uses {
	uses := Uses{parsed: map[Address][]Use{}}
	for _, f := range m.Files {
		if f.body == nil {
			uses.unparsed = append(uses.unparsed, f)
			continue
		}
		references(f.body, func(address Address, rest hcl.Traversal, line int) {
			use := Use{At: Pos{f.Name, line}}
			for _, step := range (Expr{}).pathOf(rest) {
				key, _ := step.Key.Literal()
				use.Keys = append(use.Keys, key)
			}
			uses.parsed[address] = append(uses.parsed[address], use)
		})
	}
	return uses
}

// Of returns the references that may read the block, or these keys of it.
func (u Uses) Of(address Address, keys ...string) []Use {
	found := slices.DeleteFunc(slices.Clone(u.parsed[address]), func(use Use) bool {
		n := min(len(keys), len(use.Keys))
		return !slices.Equal(keys[:n], use.Keys[:n])
	})
	for _, f := range u.unparsed {
		if line := f.mention(strings.Split(address.String(), ".")...); line > 0 {
			found = append(found, Use{At: Pos{f.Name, line}})
		}
	}
	slices.SortFunc(found, func(a, b Use) int {
		return cmp.Or(ComparePaths(a.At.File, b.At.File), cmp.Compare(a.At.Line, b.At.Line))
	})
	return found
}

func references(root hclsyntax.Node, visit func(address Address, rest hcl.Traversal, line int)) {
	found := func(reference hcl.Traversal, at hcl.Range) {
		if address, rest := addressIn(reference); address.Kind != "" {
			visit(address, rest, at.Start.Line)
		}
	}
	_ = hclsyntax.VisitAll(root, func(node hclsyntax.Node) hcl.Diagnostics { // which returns only what this does
		switch node := node.(type) {
		case *hclsyntax.ScopeTraversalExpr:
			found(node.Traversal, node.SrcRange)
		case *hclsyntax.Attribute: // depends_on took strings before Terraform 0.12, and still does
			list, ok := node.Expr.(*hclsyntax.TupleConsExpr)
			if !ok || node.Name != "depends_on" {
				break
			}
			for _, item := range list.Exprs {
				text, _ := Expr{node: item}.Literal()
				if reference, problems := hclsyntax.ParseTraversalAbs([]byte(text), "", hcl.InitialPos); !problems.HasErrors() {
					found(reference, item.Range())
				}
			}
		}
		return nil
	})
}

// Prerequisites returns the resources and modules that Terraform creates before
// it evaluates the expressions, and destroys after their last use.
func Prerequisites(exprs ...Expr) []Address { return reached(exprs, Resource, ModuleUse) }

// IsEphemeral reports whether the value rests on an ephemeral resource, and so
// cannot be given to a data source.
func IsEphemeral(e Expr) bool { return len(reached([]Expr{e}, Ephemeral)) > 0 }

// reached returns the blocks of these kinds that the expressions rest on, however indirectly.
func reached(exprs []Expr, kinds ...Kind) []Address {
	var found []Address
	seen := map[Address]bool{}
	var search func(s scope, root hclsyntax.Node)
	search = func(s scope, root hclsyntax.Node) {
		references(root, func(address Address, _ hcl.Traversal, _ int) {
			if seen[address] || address.Kind == Variable {
				return
			}
			seen[address] = true
			definitions := s.module.defined[address]
			if len(definitions) > 0 && slices.Contains(kinds, address.Kind) {
				found = append(found, address)
			}
			for _, block := range definitions {
				if block.value != nil {
					search(s, block.value)
				} else if block.syntax != nil {
					search(s, block.syntax)
				}
			}
		})
	}
	for _, e := range exprs {
		if e.IsSet() && e.scope.module != nil {
			search(e.scope, e.node)
		}
	}
	slices.SortFunc(found, func(a, b Address) int { return cmp.Compare(a.String(), b.String()) })
	return found
}
