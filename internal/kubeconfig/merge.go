package kubeconfig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"go.yaml.in/yaml/v3"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/textfile"
)

// Write saves the entries as the whole file. It will not replace a kubeconfig
// that has users of other kinds, whose credentials might exist nowhere else.
func Write(path string, entries []Entry) error {
	if d, err := load(path); err == nil {
		if i := slices.IndexFunc(itemsAt(d.root, "users"), func(user *yaml.Node) bool { return !isOurs(user) }); i >= 0 {
			return fault.New(fault.Usage, fmt.Sprintf("%s has the user %q, which would be lost", path, textAt(itemsAt(d.root, "users")[i], "name")), "add --merge, or name another file")
		}
	}
	text, err := Generate(entries)
	if err != nil {
		return err
	}
	return write(path, text)
}

// Merge adds the entries to a file, and updates those that an earlier merge
// added. Everything else stays, the current context included.
func Merge(path string, entries []Entry) error {
	_ = os.MkdirAll(filepath.Dir(path), 0o700) // locking reports a failure
	unlock, err := lock(path)
	if err != nil {
		return err
	}
	defer unlock()
	d, err := load(path)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if err := d.checkName(entry.Name); err != nil {
			return err
		}
	}
	added, err := generate(entries)
	if err != nil {
		return err
	}
	hadContexts := len(itemsAt(d.root, "contexts")) > 0
	for _, key := range []string{"apiVersion", "kind"} {
		if textAt(d.root, key) == "" {
			set(d.root, key, get(added, key))
		}
	}
	for _, kind := range []string{"cluster", "user", "context"} {
		if err := d.mergeList(kind, itemsAt(added, kind+"s")); err != nil {
			return err
		}
	}
	if current := get(added, "current-context"); current != nil && !hadContexts && textAt(d.root, "current-context") == "" {
		set(d.root, "current-context", current)
	}
	return d.save()
}

// checkName refuses a name that something other than our own entry has.
func (d *document) checkName(name string) error {
	if isOurs(find(itemsAt(d.root, "users"), name)) {
		return nil
	}
	for _, kind := range []string{"user", "cluster", "context"} {
		if find(itemsAt(d.root, kind+"s"), name) != nil {
			return fault.New(fault.Usage, fmt.Sprintf("%s already has a %s named %q that kube-cred did not write", d.path, kind, name), "choose another name with --name, or remove that entry")
		}
	}
	return nil
}

// replacedKeys are those of an entry that a merge decides. Others, such as a
// context's namespace, are the user's.
var replacedKeys = []string{"certificate-authority", "certificate-authority-data", "insecure-skip-tls-verify", "tls-server-name", "proxy-url"}

func (d *document) mergeList(kind string, added []*yaml.Node) error {
	list := get(d.root, kind+"s")
	switch {
	case list == nil || textfile.IsNull(list) || list.Kind == yaml.SequenceNode && len(list.Content) == 0:
		list = &yaml.Node{Kind: yaml.SequenceNode}
		set(d.root, kind+"s", list)
	case list.Kind != yaml.SequenceNode:
		return fault.New(fault.Usage, fmt.Sprintf("%s:%d: %ss is not a list", d.path, list.Line, kind), "start each entry with `- `")
	}
	for _, item := range added {
		old := find(list.Content, textAt(item, "name"))
		switch body := get(old, kind); {
		case old == nil:
			list.Content = append(list.Content, item)
		case body == nil || body.Kind != yaml.MappingNode:
			set(get(old), kind, get(item, kind))
		default:
			for _, key := range replacedKeys {
				if get(item, kind, key) == nil {
					unset(body, key)
				}
			}
			overlay(body, get(item, kind))
		}
	}
	return nil
}

// overlay sets every key of from in mapping, at any depth.
func overlay(mapping, from *yaml.Node) {
	for i := 0; i+1 < len(from.Content); i += 2 {
		key, value := from.Content[i].Value, from.Content[i+1]
		if old := get(mapping, key); old != nil && old.Kind == yaml.MappingNode && value.Kind == yaml.MappingNode {
			overlay(old, value)
		} else {
			set(mapping, key, value)
		}
	}
}

func find(items []*yaml.Node, name string) *yaml.Node {
	if i := slices.IndexFunc(items, func(item *yaml.Node) bool { return textAt(item, "name") == name }); i >= 0 {
		return items[i]
	}
	return nil
}

func isOurs(user *yaml.Node) bool {
	return filepath.Base(textAt(user, "user", "exec", "command")) == Command
}
