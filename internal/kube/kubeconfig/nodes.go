package kubeconfig

import (
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// member is a key of a mapping, with its value.
type member struct{ key, value *yaml.Node }

func followed(node *yaml.Node) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func isMergeKey(key *yaml.Node) bool {
	return key.Kind == yaml.ScalarNode && key.Value == "<<" && key.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) == 0
}

// members lists a mapping as kubectl's parser does, for which the last of two
// keys wins, even if it comes from a `<<`.
func members(mapping *yaml.Node) (all []member) {
	places := map[string]int{}
	add := func(m member) {
		if i, seen := places[followed(m.key).Value]; seen {
			all[i] = m
		} else {
			places[followed(m.key).Value], all = len(all), append(all, m)
		}
	}
	if mapping = followed(mapping); mapping == nil || mapping.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if !isMergeKey(pair[0]) {
			add(member{pair[0], pair[1]})
			continue
		}
		merged := pair[1:]
		if pair[1].Kind == yaml.SequenceNode {
			merged = pair[1].Content
		}
		for _, other := range slices.Backward(merged) {
			for _, m := range members(other) {
				add(m)
			}
		}
	}
	return all
}

// hiddenKey finds a key whose value kubectl passes over, because the same mapping
// later gives it another.
func hiddenKey(root *yaml.Node) (hidden, winner *yaml.Node) {
	walk(root, func(mapping *yaml.Node) {
		if mapping.Kind != yaml.MappingNode {
			return
		}
		seen := map[string]member{}
		for pair := range slices.Chunk(mapping.Content, 2) {
			name := followed(pair[0]).Value
			if earlier, repeated := seen[name]; repeated && hidden == nil && !isMergeKey(pair[0]) && !addsNothing(earlier.value, pair[1]) {
				hidden, winner = earlier.key, pair[0]
			}
			seen[name] = member{pair[0], pair[1]}
		}
	})
	return hidden, winner
}

// addsNothing reports whether the earlier value is empty, or the same scalar as the later.
func addsNothing(earlier, later *yaml.Node) bool {
	earlier, later = followed(earlier), followed(later)
	return textfile.IsNull(earlier) || len(earlier.Content) == 0 && (earlier.Value == "" || earlier.Value == later.Value)
}

// get follows keys through mappings and aliases. It returns nil if one is absent.
func get(node *yaml.Node, keys ...string) *yaml.Node {
	if len(keys) == 0 {
		return followed(node)
	}
	for _, m := range members(node) {
		if followed(m.key).Value == keys[0] {
			return get(m.value, keys[1:]...)
		}
	}
	return nil
}

// textAt returns the scalar at keys, or "".
func textAt(node *yaml.Node, keys ...string) string {
	if node = get(node, keys...); node == nil || textfile.IsNull(node) {
		return ""
	}
	return node.Value
}

// itemsAt returns the sequence at keys, or nil.
func itemsAt(node *yaml.Node, keys ...string) []*yaml.Node {
	if node = get(node, keys...); node == nil || node.Kind != yaml.SequenceNode {
		return nil
	}
	return node.Content
}

// walk visits nodes in the file's order, and follows no alias.
func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

// spelledOut returns a copy that has no anchor or alias, and so may stand anywhere.
func spelledOut(node *yaml.Node) *yaml.Node {
	if node == nil {
		return nil
	}
	spelled := *followed(node)
	spelled.Anchor, spelled.Content = "", nil
	for _, child := range followed(node).Content {
		spelled.Content = append(spelled.Content, spelledOut(child))
	}
	return &spelled
}

// scalar quotes text that YAML 1.1, which kubectl reads, would take for another type.
func scalar(text string) *yaml.Node { return nodeOf(text) }

func nodeOf[T any](value T) *yaml.Node {
	var node yaml.Node
	_ = node.Encode(value) // strings and structs of them always encode
	return &node
}
