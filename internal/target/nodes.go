package target

import (
	"fmt"
	"regexp"
	"strconv"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/unicode/norm"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// maxMerges bounds the `<<` merges behind one mapping, which can be circular
// or multiply.
const maxMerges = 32

// escapedPath matches what YAML makes of "C:\temp" or ".\new".
var escapedPath = regexp.MustCompile(`^([A-Za-z]:|\.\.?|~)[\x00-\x1f\x85\xa0\x{2028}\x{2029}]`)

// member is a key of a YAML mapping with its value, aliases followed.
type member struct{ key, value *yaml.Node }

// members returns a mapping's own members, then those merged into it. what
// names the node, and shape says how to write it.
func (c *configFile) members(node *yaml.Node, what, shape string) ([]member, error) {
	var all []member
	seen := map[string]bool{}
	for queue, merges := []*yaml.Node{node}, 0; len(queue) > 0; merges++ {
		mapping := followed(queue[0])
		queue = queue[1:]
		switch {
		case merges > maxMerges:
			return nil, c.errorAt(node, fmt.Sprintf("%s has more than %d merges", what, maxMerges), "merge fewer mappings with `<<`, and none into itself")
		case textfile.IsNull(mapping):
			continue
		case mapping.Kind != yaml.MappingNode:
			return nil, c.errorAt(mapping, what+" must be a mapping of keys to values", shape)
		}
		own := map[string]int{}
		var merged []*yaml.Node
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			key, value := followed(mapping.Content[i]), followed(mapping.Content[i+1])
			name := norm.NFC.String(key.Value)
			if line, repeated := own[name]; repeated {
				return nil, c.errorAt(key, fmt.Sprintf("duplicate key %q, first set on line %d", suggest.Word(key.Value), line), "remove or rename one of them")
			}
			own[name] = key.Line
			switch {
			case key.Tag == "!!merge" && value.Kind == yaml.SequenceNode:
				merged = value.Content
			case key.Tag == "!!merge":
				merged = []*yaml.Node{value}
			case !seen[name]:
				seen[name] = true
				all = append(all, member{key, value})
			}
		}
		queue = append(merged[:len(merged):len(merged)], queue...)
	}
	return all, nil
}

// scalars returns a member's one value, or the items of its list.
func (c *configFile) scalars(m member, list bool) ([]*yaml.Node, error) {
	name, items := m.key.Value, []*yaml.Node{m.value}
	if list && m.value.Kind == yaml.SequenceNode {
		items = m.value.Content
	}
	values := make([]*yaml.Node, len(items))
	for i, item := range items {
		switch values[i] = followed(item); {
		case values[i].Kind != yaml.ScalarNode && list:
			return nil, c.errorAt(item, name+" must list plain values", "write it like [a, b], and quote an item that holds `: `")
		case values[i].Kind != yaml.ScalarNode:
			return nil, c.errorAt(m.key, name+" takes one plain value, not a list or mapping", "write it like `"+name+": value`")
		case textfile.IsNull(values[i]):
			return nil, c.errorAt(m.key, name+" has no value", "give it one, or remove the key")
		case values[i].Style == yaml.DoubleQuotedStyle && escapedPath.MatchString(values[i].Value):
			return nil, c.errorAt(item, name+" has a backslash, which starts an escape between double quotes", textfile.YAMLEscapeHint)
		}
	}
	return values, nil
}

func followed(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}

func (c *configFile) at(node *yaml.Node) string { return c.path + ":" + strconv.Itoa(node.Line) }

func (c *configFile) errorAt(node *yaml.Node, message, hint string) error {
	return located(c.at(node), fault.New(fault.Usage, message, hint))
}
