package kubeconfig

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// Document is a user's kubeconfig. Each change is made twice: to its YAML nodes,
// which keep the comments, the order and the fields that we do not know, and to
// its meaning. It is saved only if kubectl reads the one as the other.
type Document struct {
	path    string
	meaning *api.Config
	// top holds root, with the file's leading comments.
	top, root *yaml.Node
	index     index
	comments  []string
	crlf      bool
	changed   bool
}

// parse takes only what kubectl can read, which also rules out aliases that
// loop or multiply.
func parse(path string, saved []byte) (*Document, error) {
	text, err := textfile.Decode(saved)
	if err != nil || len(text) > maxSize {
		return nil, fault.New(fault.Usage, path+" is not a kubeconfig", "name another file")
	}
	d := &Document{path: path, index: newIndex(), crlf: bytes.Contains(text, []byte("\r\n"))}
	text = []byte(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)))
	var second *yaml.Node
	if d.top, second, err = textfile.ParseYAML(text); err != nil {
		return nil, fmt.Errorf("%s: %w", path, malformed(text, err))
	}
	if second != nil {
		return nil, fault.New(fault.Usage, fmt.Sprintf("%s:%d: a second YAML document starts here", path, second.Line), "kubectl reads only the first: move the rest to a file of its own, and list both in KUBECONFIG")
	}
	d.comments = commentsIn(text, d.top)
	if len(d.top.Content) == 0 || textfile.IsNull(d.top.Content[0]) {
		d.top = &yaml.Node{Kind: yaml.DocumentNode, HeadComment: strings.Join(d.comments, "\n"), Content: []*yaml.Node{{Kind: yaml.MappingNode}}}
		text = nil
	}
	d.root = d.top.Content[0]
	if d.meaning, err = clientcmd.Load(text); err != nil && d.root.Kind == yaml.MappingNode {
		return nil, fmt.Errorf("%s: %w", path, malformed(text, err))
	}
	if !isKubeconfig(d.root) {
		return nil, fault.New(fault.Usage, path+" is not a kubeconfig", "name another file")
	}
	if hidden, winner := hiddenKey(d.root); hidden != nil {
		return nil, fault.New(fault.Usage, fmt.Sprintf("%s:%d: this key is repeated on line %d, so its value would be lost", path, hidden.Line, winner.Line),
			"kubectl reads only the last: keep one of the two, or if two files were joined, part them and list both in KUBECONFIG")
	}
	return d, nil
}

// isKubeconfig is stricter than kubectl, which takes any mapping for an empty one.
func isKubeconfig(root *yaml.Node) bool {
	has := func(key string) bool { return get(root, key) != nil }
	return root.Kind == yaml.MappingNode && (len(root.Content) == 0 || has("preferences") || slices.ContainsFunc(generatedKeys[""], has))
}

// looseComment has a line to itself or follows a bracket or a document's marker, where the parser may drop it.
var looseComment = regexp.MustCompile(`(?m)^(?:[^"'#\n]*[\[{] |--- |\.\.\. )?[ \t]*(#.*)`)

func commentsIn(text []byte, top *yaml.Node) (comments []string) {
	for _, match := range looseComment.FindAllSubmatch(text, -1) {
		comments = append(comments, string(bytes.TrimSpace(match[1])))
	}
	walk(top, func(node *yaml.Node) {
		if node.LineComment != "" {
			comments = append(comments, strings.TrimSpace(node.LineComment))
		}
	})
	return comments
}

// render returns the file as it is to be saved.
func (d *Document) render() ([]byte, error) {
	wasJSON := d.root.Style&yaml.FlowStyle != 0 // which kubectl too writes back as YAML
	walk(d.top, func(node *yaml.Node) {
		if isMergeKey(node) {
			node.Tag = "" // or the encoder would spell it out
		} else if wasJSON && node.Style == yaml.DoubleQuotedStyle {
			node.Style = scalar(node.Value).Style
		}
		if wasJSON {
			node.Style &^= yaml.FlowStyle
		}
	})
	text, err := encode(d.top)
	if err != nil {
		return nil, d.misread("it")
	}
	kept := map[string]bool{} // spares most a search
	for line := range strings.Lines(string(text)) {
		if start := strings.IndexByte(line, '#'); start >= 0 {
			kept[strings.TrimSpace(line[start:])] = true
		}
	}
	for _, comment := range d.comments { // whose line has gone, or which the parser passed over
		if !kept[comment] && !bytes.Contains(text, []byte(comment)) {
			text = append(text, comment+"\n"...)
		}
	}
	if d.crlf {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	return text, d.verify(text)
}

func (d *Document) verify(text []byte) error {
	got, err := clientcmd.Load(text)
	if err != nil {
		return d.misread("it")
	}
	for _, what := range []string{
		differing("cluster", got.Clusters, d.meaning.Clusters), differing("user", got.AuthInfos, d.meaning.AuthInfos), differing("context", got.Contexts, d.meaning.Contexts),
	} {
		if what != "" {
			return d.misread(what)
		}
	}
	if !equality.Semantic.DeepEqual(got, d.meaning) {
		return d.misread("its settings")
	}
	return nil
}

func differing[Entry any](kind string, got, want map[string]*Entry) string {
	for _, name := range slices.Concat(slices.Sorted(maps.Keys(want)), slices.Sorted(maps.Keys(got))) {
		if !equality.Semantic.DeepEqual(got[name], want[name]) {
			return fmt.Sprintf("the %s %q", kind, name)
		}
	}
	return ""
}

func (d *Document) misread(what string) error {
	return fault.New(fault.Other, fmt.Sprintf("%s is unchanged, because kubectl would misread %s after the edit", d.path, what),
		"have kubectl save it in plain YAML, as `kubectl config use-context` with another context does, and try again")
}
