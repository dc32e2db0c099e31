package schema

import (
	"bytes"
	"encoding/json"
)

// withoutDescriptions returns a JSON schema less its prose, with sorted keys.
func withoutDescriptions(schema json.RawMessage) (json.RawMessage, error) {
	var root map[string]any
	decoder := json.NewDecoder(bytes.NewReader(schema))
	decoder.UseNumber()
	if err := decoder.Decode(&root); err != nil {
		return nil, err
	}
	dropDescriptions(root)
	return json.Marshal(root)
}

// dropDescriptions follows only the keywords that hold schemas, since a
// property or a default value may be named description too.
func dropDescriptions(node any) {
	switch node := node.(type) {
	case []any:
		for _, schema := range node {
			dropDescriptions(schema)
		}
	case map[string]any:
		delete(node, "description")
		for _, keyword := range []string{"items", "additionalProperties", "allOf", "anyOf", "oneOf", "not"} {
			dropDescriptions(node[keyword])
		}
		properties, _ := node["properties"].(map[string]any)
		for _, schema := range properties {
			dropDescriptions(schema)
		}
	}
}

// TypesOnly returns an OpenAPI v2 document less its paths and its prose, neither
// of which the kubernetes provider reads. Every definition stays.
func TypesOnly(live []byte) ([]byte, error) {
	var document openAPI
	err := decodeLive(live, &document)
	if err != nil {
		return nil, err
	}
	for name, definition := range document.Definitions {
		if document.Definitions[name], err = withoutDescriptions(definition); err != nil {
			return nil, err
		}
	}
	return json.Marshal(document)
}
