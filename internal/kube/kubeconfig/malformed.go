package kubeconfig

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/textfile"
)

// malformed says why a loader refused text. It never passes on the loader's own
// words, which may quote tokens and keys.
func malformed(text []byte, err error) error {
	const invalid = "not a valid kubeconfig"
	if problem, hint := misfit(text, err); problem != "" {
		return fault.New(fault.Usage, invalid+": "+problem, hint)
	}
	message := invalid
	if line := textfile.YAMLErrorLine(err); line > 0 {
		message += fmt.Sprintf(" at line %d", line)
	}
	if problem := textfile.YAMLSyntaxError(err); problem != "" {
		return fault.New(fault.Usage, message+": "+problem, textfile.YAMLHint(err))
	}
	return fault.New(fault.Usage, message, "`kubectl config view --kubeconfig FILE` shows what is wrong")
}

// misfit finds the fault in sound YAML that kubectl does not take.
func misfit(text []byte, err error) (problem, hint string) {
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok && wrong.Field != "" {
		if wrong.Type.Kind() == reflect.String {
			return wrong.Field + " is not a string", "put the value in quotes, if it looks like a number, yes or no"
		}
		return wrong.Field + " has the wrong type", "check its indentation, and that each item of a list starts with `- `"
	}
	if _, ok := errors.AsType[base64.CorruptInputError](err); ok {
		return "a certificate or key is not base64", "copy the values of the keys that end in -data again, whole; `kubectl config view` needs --raw to print them"
	}
	if runtime.IsNotRegisteredError(err) {
		return "its kind or apiVersion is another", "a kubeconfig has `kind: Config` and `apiVersion: v1`"
	}
	top, _, parseErr := textfile.ParseYAML(text)
	if parseErr != nil || len(top.Content) == 0 {
		return "", ""
	}
	for _, list := range []string{"clusters", "users", "contexts"} {
		if first, second := sameName(valueIn(top.Content[0], list)); first != nil {
			return fmt.Sprintf("the %s on lines %d and %d have the same name", list, first.Line, second.Line), "rename or remove one: kubectl refuses the file too"
		}
	}
	return "", ""
}

// sameName returns the names of the first two entries that share one.
func sameName(list *yaml.Node) (first, second *yaml.Node) {
	if list == nil {
		return nil, nil
	}
	seen := map[string]*yaml.Node{}
	for _, entry := range list.Content {
		if name := valueIn(entry, "name"); name != nil {
			if earlier := seen[name.Value]; earlier != nil {
				return earlier, name
			}
			seen[name.Value] = name
		}
	}
	return nil, nil
}

// valueIn follows no merge, unlike [get]: in a refused file, aliases may loop.
func valueIn(mapping *yaml.Node, key string) *yaml.Node {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if mapping.Content[i].Value == key {
			return mapping.Content[i+1]
		}
	}
	return nil
}
