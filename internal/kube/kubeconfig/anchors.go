package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// Anchors, aliases and merge keys let several entries share a node. A change
// therefore goes down from the root through [Document.child] and
// [Document.item], each of which first makes its node the only one of its kind.

// handOver gives a node's anchor, with the node's present value, to the first
// alias of it.
func (d *Document) handOver(node *yaml.Node) {
	if node.Anchor == "" {
		return
	}
	aliases := d.index.takeAliases(d.top, node)
	if len(aliases) == 0 {
		return
	}
	heir, rest := aliases[0], aliases[1:]
	if heir.Alias == node { // the others mean a copy from now on, so that no later heir need tell them
		value := spelledOut(node)
		for _, alias := range rest {
			if alias.Kind == yaml.AliasNode {
				alias.Alias = value
			}
		}
	}
	*heir = *spelledOut(node)
	heir.Anchor, node.Anchor, d.index.aliases[heir] = node.Anchor, "", rest
}

// discard prepares a node for removal from the file.
func (d *Document) discard(node *yaml.Node) {
	walk(node, func(part *yaml.Node) {
		if d.handOver(part); part.Kind == yaml.AliasNode {
			d.index.discarded[part] = true
		}
	})
}

// unshare makes a node safe to change, and gives a mapping plain keys of its own.
func (d *Document) unshare(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		*node = *spelledOut(node)
	}
	d.handOver(node)
	if node.Kind != yaml.MappingNode {
		return node
	}
	var content []*yaml.Node
	for _, m := range members(node) {
		if slices.Contains(node.Content, m.value) {
			content = append(content, m.key, m.value)
		} else {
			content = append(content, spelledOut(m.key), spelledOut(m.value))
		}
	}
	for _, old := range node.Content {
		if !slices.Contains(content, old) {
			d.discard(old)
		}
	}
	node.Content = content
	return node
}

// child returns the mapping or list at a key, which it makes if there is none.
func (d *Document) child(mapping *yaml.Node, key string, kind yaml.Kind) *yaml.Node {
	if old := get(mapping, key); old == nil || old.Kind != kind || len(old.Content) == 0 {
		d.set(mapping, key, &yaml.Node{Kind: kind})
	}
	return d.unshare(mapping.Content[keyIndex(mapping, key)+1])
}

// item returns the item of a list with this name, which it makes if there is none.
func (d *Document) item(list *yaml.Node, name string) *yaml.Node {
	item := d.index.find(list, name)
	if item == nil {
		item = nodeOf(named{Name: name})
		list.Content, d.index.items[list][name] = append(list.Content, item), item
	}
	return d.unshare(item)
}

// body returns the settings of a cluster, user or context.
func (d *Document) body(kind, name string) *yaml.Node {
	return d.child(d.item(d.child(d.unshare(d.root), kind+"s", yaml.SequenceNode), name), kind, yaml.MappingNode)
}

// set gives a key a value, which takes over the old one's comments. A nil value
// removes the key.
func (d *Document) set(mapping *yaml.Node, key string, value *yaml.Node) {
	i := keyIndex(mapping, key)
	if i < 0 {
		if value != nil {
			mapping.Content = append(mapping.Content, scalar(key), value)
		}
		return
	}
	old := mapping.Content[i+1]
	if value == nil {
		d.discard(mapping.Content[i])
		d.discard(old)
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
		return
	}
	d.discard(old)
	value.HeadComment, value.FootComment = old.HeadComment, old.FootComment
	if value.Kind == yaml.ScalarNode || value.Style&yaml.FlowStyle != 0 {
		value.LineComment = old.LineComment
	} else if old.LineComment != "" {
		mapping.Content[i].LineComment = old.LineComment
	}
	mapping.Content[i+1] = value
}

// setText is [Document.set] for a scalar, which is removed if text is empty.
func (d *Document) setText(mapping *yaml.Node, key, text string) {
	switch {
	case text == textAt(mapping, key):
	case text == "":
		d.set(mapping, key, nil)
	default:
		d.set(mapping, key, scalar(text))
	}
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; i+1 < len(mapping.Content); i += 2 {
		if followed(mapping.Content[i]).Value == key {
			return i
		}
	}
	return -1
}
