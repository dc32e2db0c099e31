package tfconfig

import (
	"cmp"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Span is a run of a file's bytes.
type Span struct{ Start, End int }

func spanOf(r hcl.Range) Span { return Span{r.Start.Byte, r.End.Byte} }

// Body is the settings of a block, or of an object that stands in for one.
type Body struct {
	At    Pos
	Items []Item
	// When is unset, or else the condition without which the body is not there.
	When Expr
	// File is nil for an object that was composed. Braces is the body's place
	// in it, from { to }.
	File     *File
	Braces   Span
	IsObject bool

	scope scope
	names bindings
	// isLifted says that its values are those of [Expr.lifted].
	isLifted bool
}

// Item is an attribute or a nested block. A dynamic block has its label as Name.
type Item struct {
	Name string
	At   Pos
	Span Span
	// Value is unset for a block.
	Value Expr

	block *hclsyntax.Block
}

func inOrder(attributes hclsyntax.Attributes) []*hclsyntax.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hclsyntax.Attribute) int {
		return cmp.Compare(a.SrcRange.Start.Byte, b.SrcRange.Start.Byte)
	})
}

func (s scope) body(f *File, block *hclsyntax.Block, names bindings) Body {
	b := Body{
		At: Pos{f.Name, block.TypeRange.Start.Line}, File: f, scope: s, names: names,
		Braces: Span{block.OpenBraceRange.Start.Byte, block.CloseBraceRange.End.Byte},
	}
	for _, attribute := range block.Body.Attributes {
		value := s.expr(f, attribute.Expr)
		if names != nil {
			value = value.bind(names)
		}
		b.Items = append(b.Items, Item{Name: attribute.Name, At: Pos{f.Name, attribute.SrcRange.Start.Line}, Span: spanOf(attribute.SrcRange), Value: value})
	}
	for _, inner := range block.Body.Blocks {
		item := Item{Name: inner.Type, At: Pos{f.Name, inner.TypeRange.Start.Line}, Span: spanOf(inner.Range()), block: inner}
		if inner.Type == "dynamic" && len(inner.Labels) == 1 {
			item.Name = inner.Labels[0]
		}
		b.Items = append(b.Items, item)
	}
	slices.SortFunc(b.Items, func(x, y Item) int { return cmp.Compare(x.Span.Start, y.Span.Start) })
	return b
}

// Object returns an object that is written in place with plain keys.
func (e Expr) Object() (Body, bool) {
	object, ok := e.node.(*hclsyntax.ObjectConsExpr)
	if !ok {
		return Body{}, false
	}
	b := Body{At: e.At, File: e.file, Braces: spanOf(object.SrcRange), IsObject: true, scope: e.scope}
	for _, item := range object.Items {
		key := item.KeyExpr.(*hclsyntax.ObjectConsKeyExpr)
		name, ok := e.part(key.Wrapped).Literal()
		if reference, isName := key.Wrapped.(*hclsyntax.ScopeTraversalExpr); isName && !key.ForceNonLiteral {
			name, ok = e.part(reference).written(), true
		}
		if !ok {
			return Body{}, false
		}
		span := Span{key.Range().Start.Byte, item.ValueExpr.Range().End.Byte}
		b.Items = append(b.Items, Item{Name: name, At: e.part(key).At, Span: span, Value: e.part(item.ValueExpr)})
	}
	return b, true
}

// Span returns where an expression of a file stands in it.
func (e Expr) Span() Span { return spanOf(e.node.Range()) }

// Item returns the item that counts, which in an object is the last of its name.
func (b Body) Item(name string) (Item, bool) {
	for _, item := range slices.Backward(b.Items) {
		if item.Name == name {
			return item, true
		}
	}
	return Item{}, false
}

// Get returns an attribute. One that is certainly empty counts as unset.
func (b Body) Get(name string) Expr {
	if item, _ := b.Item(name); !item.Value.IsEmpty() {
		return item.Value
	}
	return Expr{}
}

// Other returns the first setting that is neither empty nor among the names.
func (b Body) Other(names ...string) (Item, bool) {
	for _, item := range b.Items {
		if !slices.Contains(names, item.Name) && (item.block != nil || !item.Value.IsEmpty()) {
			return item, true
		}
	}
	return Item{}, false
}

// Nested returns the one block or object of this name. A dynamic block, or an
// object behind a condition, has [Body.When].
func (b Body) Nested(name string) (Body, bool, error) {
	nested, found, err := b.nested(name)
	if b.isLifted {
		nested = nested.lifted()
	}
	return nested, found, err
}

func (b Body) nested(name string) (nested Body, found bool, err error) {
	item, found := b.Item(name)
	switch {
	case !found || item.block == nil && item.Value.IsEmpty():
		return Body{}, false, nil
	case slices.ContainsFunc(b.Items, func(other Item) bool { return other.Name == name && other.Span != item.Span }):
		return Body{}, true, item.At.Remarkf("there is more than one %s", name)
	case item.block == nil:
		value, when := item.Value.Optional()
		object, ok := value.Follow().Object()
		if !ok {
			return Body{}, true, item.At.Remarkf("%s is %s", name, value.Follow().describe()).WithFix("write it out as an object")
		}
		object.When = when
		return object, true, nil
	case item.block.Type == "dynamic":
		nested, err = b.dynamic(item)
		return nested, true, err
	}
	return b.scope.body(b.File, item.block, b.names), true, nil
}

// dynamic reads a dynamic block that makes one block or none.
func (b Body) dynamic(item Item) (Body, error) {
	outer := b.scope.body(b.File, item.block, b.names)
	content, _ := outer.Item("content")
	list, when := outer.Get("for_each").Optional()
	elements, ok := list.List()
	if compacted, isCompact := list.Argument("compact"); isCompact && !when.IsSet() {
		if elements, ok = compacted.List(); len(elements) == 1 {
			when = elements[0].Given()
		}
	}
	if !ok || len(elements) != 1 || content.block == nil {
		return Body{}, item.At.Remarkf("the number of %s blocks is computed", item.Name).WithFix("write its for_each as CONDITION ? [1] : []")
	}
	iterator := cmp.Or(outer.Get("iterator").Source(), item.Name)
	names := bindings{iterator + ".value": elements[0], iterator + ".key": list.parse("0")}
	maps.Copy(names, b.names)
	body := b.scope.body(b.File, content.block, names)
	body.When = when
	return body, nil
}

// Holds reports whether the inner body is written within this one, and so not
// in a local.
func (b Body) Holds(inner Body) bool {
	return b.File == inner.File && b.Braces.Start < inner.Braces.Start && inner.Braces.End <= b.Braces.End
}
