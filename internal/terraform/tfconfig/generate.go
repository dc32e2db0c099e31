package tfconfig

import "github.com/hashicorp/hcl/v2/hclsyntax"

// Generate is one of Terragrunt's generate blocks, or an item of its generate map.
type Generate struct {
	Label    string
	Contents hclsyntax.Expression
	// Path is empty if it is computed.
	Path string
	// MayBeSkipped says that some runs may not write it.
	MayBeSkipped bool
}

// Generates returns those in a file of Terragrunt's.
func (f *File) Generates() (all []Generate) {
	if f.body == nil {
		return nil
	}
	add := func(label string, body Body) {
		contents, found := body.Item("contents")
		disable, ifExists := body.Get("disable"), body.Get("if_exists")
		policy, isConstant := ifExists.Literal()
		path, _ := body.Get("path").Literal()
		if found && contents.Value.IsSet() {
			all = append(all, Generate{label, contents.Value.node, path, disable.IsSet() && !disable.Is("false") || ifExists.IsSet() && (!isConstant || policy == "skip")})
		}
	}
	for _, block := range f.body.Blocks {
		if block.Type == "generate" && len(block.Labels) == 1 {
			add(block.Labels[0], scope{}.body(f, block, nil))
		}
	}
	if attribute := f.body.Attributes["generate"]; attribute != nil {
		items, _ := scope{}.expr(f, attribute.Expr).Object()
		for _, item := range items.Items {
			body, _ := item.Value.Object()
			add(item.Name, body)
		}
	}
	return all
}
