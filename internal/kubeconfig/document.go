package kubeconfig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/textfile"
	"github.com/kube-cred/kube-cred/internal/userfile"
)

const (
	maxSize  = 32 << 20
	lockWait = 5 * time.Second
)

// document is a user's kubeconfig as YAML nodes, so that an edit keeps its
// comments, its order and the fields that we do not know.
type document struct {
	path string
	// top holds root, with the file's leading comments.
	top, root *yaml.Node
	crlf      bool
}

// load reads a kubeconfig. A missing or empty file gives an empty one.
func load(path string) (*document, error) {
	text, err := textfile.Read(path, maxSize)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fault.Wrap(fault.Usage, err, "cannot read the kubeconfig", "check the path and its permissions")
	}
	crlf := bytes.Contains(text, []byte("\r\n"))
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	top, second, err := textfile.ParseYAML(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, malformed(err))
	}
	if second != nil {
		return nil, fault.New(fault.Usage, fmt.Sprintf("%s:%d: a second YAML document starts here", path, second.Line), "kubectl reads only the first: join them with `kubectl config view --flatten`")
	}
	d := &document{path: path, top: top, crlf: crlf}
	if len(d.top.Content) == 0 || textfile.IsNull(d.top.Content[0]) {
		d.top = &yaml.Node{Kind: yaml.DocumentNode, Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		if bytes.HasPrefix(bytes.TrimSpace(text), []byte("#")) {
			d.top.HeadComment = string(bytes.TrimSpace(text))
		}
	}
	if d.root = d.top.Content[0]; d.root.Kind != yaml.MappingNode {
		return nil, fault.New(fault.Usage, path+" is not a kubeconfig", "name another file")
	}
	if d.root.Style&yaml.FlowStyle != 0 { // JSON, which kubectl too writes back as YAML
		toBlockStyle(d.root)
	}
	return d, nil
}

func (d *document) save() error {
	text, err := encode(d.top)
	if err != nil {
		return err
	}
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return write(d.path, text)
}

func write(path string, text []byte) error {
	if err := userfile.Write(context.Background(), path, text, userfile.Options{}, nil); err != nil {
		return fault.Wrap(fault.Other, err, "cannot write the kubeconfig", "check that its directory exists and is writable")
	}
	return nil
}

// lock takes the lock file that kubectl takes while it edits a kubeconfig.
func lock(path string) (unlock func(), err error) {
	name := path + ".lock"
	for giveUp := time.Now().Add(lockWait); ; time.Sleep(10 * time.Millisecond) {
		file, err := os.OpenFile(name, os.O_CREATE|os.O_EXCL, 0)
		switch {
		case err == nil:
			_ = file.Close()
			return func() { _ = os.Remove(name) }, nil
		case !errors.Is(err, fs.ErrExist):
			return nil, fault.Wrap(fault.Other, err, "cannot lock the kubeconfig", "check that its directory exists and is writable")
		case time.Now().After(giveUp):
			return nil, fault.New(fault.Other, "another program is editing "+path, "try again; if none is, remove "+name)
		}
	}
}

// get follows keys through mappings and aliases. It returns nil if one is absent.
func get(node *yaml.Node, keys ...string) *yaml.Node {
	if node != nil && node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if node == nil || len(keys) == 0 {
		return node
	}
	if i := keyIndex(node, keys[0]); i >= 0 {
		return get(node.Content[i+1], keys[1:]...)
	}
	return nil
}

func keyIndex(mapping *yaml.Node, key string) int {
	for i := 0; mapping.Kind == yaml.MappingNode && i+1 < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return i
		}
	}
	return -1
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

// set gives a mapping's key a value, which takes over the old one's comments.
func set(mapping *yaml.Node, key string, value *yaml.Node) {
	i := keyIndex(mapping, key)
	if i < 0 {
		mapping.Content = append(mapping.Content, scalar(key), value)
		return
	}
	old := mapping.Content[i+1]
	value.Anchor, value.HeadComment, value.FootComment = old.Anchor, old.HeadComment, old.FootComment
	if value.Kind == yaml.ScalarNode {
		value.LineComment = old.LineComment
	} else if old.LineComment != "" {
		mapping.Content[i].LineComment = old.LineComment
	}
	mapping.Content[i+1] = value
}

func unset(mapping *yaml.Node, key string) {
	if i := keyIndex(mapping, key); i >= 0 {
		mapping.Content = slices.Delete(mapping.Content, i, i+2)
	}
}

// scalar quotes text that YAML 1.1, which kubectl reads, would take for another type.
func scalar(text string) *yaml.Node {
	var node yaml.Node
	_ = node.Encode(text) // a string always encodes
	return &node
}

func toBlockStyle(node *yaml.Node) {
	if node.Kind == yaml.ScalarNode && node.Tag == "!!str" {
		node.Style = scalar(node.Value).Style
	}
	node.Style &^= yaml.FlowStyle
	for _, child := range node.Content {
		toBlockStyle(child)
	}
}
