package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// index spares each edit a pass over a file that may have thousands of users.
// Nodes are changed in place, so what it points at stays true.
type index struct {
	// items has the entries of each list, by name.
	items map[*yaml.Node]map[string]*yaml.Node
	// aliases has those of each anchored node, in the file's order. Some may
	// since have been spelled out, or discarded.
	aliases   map[*yaml.Node][]*yaml.Node
	discarded map[*yaml.Node]bool
}

func newIndex() index {
	return index{items: map[*yaml.Node]map[string]*yaml.Node{}, discarded: map[*yaml.Node]bool{}}
}

// find returns the first item of the list with this name, or nil.
func (x *index) find(list *yaml.Node, name string) *yaml.Node {
	if x.items[list] == nil {
		x.items[list] = map[string]*yaml.Node{}
		for _, item := range slices.Backward(itemsAt(list)) {
			x.items[list][textAt(item, "name")] = item
		}
	}
	return x.items[list][name]
}

// takeAliases returns a node's aliases, from the first that is still one.
func (x *index) takeAliases(top, node *yaml.Node) []*yaml.Node {
	if x.aliases == nil {
		x.aliases = map[*yaml.Node][]*yaml.Node{}
		walk(top, func(alias *yaml.Node) {
			if alias.Kind == yaml.AliasNode {
				x.aliases[alias.Alias] = append(x.aliases[alias.Alias], alias)
			}
		})
	}
	aliases := x.aliases[node]
	delete(x.aliases, node)
	for len(aliases) > 0 && (aliases[0].Kind != yaml.AliasNode || x.discarded[aliases[0]]) {
		aliases = aliases[1:]
	}
	return aliases
}
