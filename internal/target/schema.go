package target

import (
	"encoding/json"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/sources"
)

// schema is the part of JSON Schema that the config file needs.
type schema struct {
	Dialect           string             `json:"$schema,omitempty"`
	Title             string             `json:"title,omitempty"`
	Description       string             `json:"description,omitempty"`
	Type              []string           `json:"type,omitempty"`
	Const             string             `json:"const,omitempty"`
	Enum              []string           `json:"enum,omitempty"`
	Pattern           string             `json:"pattern,omitempty"`
	Items             *schema            `json:"items,omitempty"`
	Required          []string           `json:"required,omitempty"`
	Properties        map[string]*schema `json:"properties,omitempty"`
	PatternProperties map[string]*schema `json:"patternProperties,omitempty"`
	Additional        *bool              `json:"additionalProperties,omitempty"`
	AllOf             []*schema          `json:"allOf,omitempty"`
	If                *schema            `json:"if,omitempty"`
	Then              *schema            `json:"then,omitempty"`
}

// JSONSchema describes the config file, from the flags.
func JSONSchema() ([]byte, error) {
	anyTarget := &schema{
		Type: []string{"object"}, Required: []string{keySource},
		Properties: map[string]*schema{keySource: {Description: "where the credential comes from", Enum: SourceNames()}},
	}
	for _, definition := range Sources() {
		anyTarget.AllOf = append(anyTarget.AllOf, &schema{
			If:   &schema{Required: []string{keySource}, Properties: map[string]*schema{keySource: {Const: definition.Name}}},
			Then: sourceSchema(definition),
		})
	}
	text, err := json.MarshalIndent(schema{
		Dialect: "http://json-schema.org/draft-07/schema#", Title: "kube-cred config", Type: []string{"object"}, Additional: new(false),
		Properties:        map[string]*schema{"targets": {Type: []string{"object", "null"}, PatternProperties: map[string]*schema{"": anyTarget}}},
		PatternProperties: map[string]*schema{"^x-": {Description: "a place for YAML anchors"}},
	}, "", "  ")
	return append(text, '\n'), err
}

func sourceSchema(definition sources.Definition) *schema {
	s := &schema{Additional: new(false), Properties: map[string]*schema{
		keySource:      {Description: definition.Summary},
		keyAllowUIDs:   idsSchema("the uids that a sidecar serves, besides its own"),
		keyAllowGIDs:   idsSchema("the groups whose members a sidecar serves"),
		keyForgetLimit: {Description: "how often in a minute a sidecar's job may forget the credential", Type: []string{"integer"}},
		keyAnswers:     {Description: "the names and inline targets that a sidecar serves with this one", Type: []string{"array", "string"}, Items: &schema{Type: []string{"string"}}},
		keyPerUID:      {Description: "have a sidecar give each uid a credential of its own", Type: []string{"boolean"}},
	}}
	_, flags := newTarget(definition)
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden {
			return
		}
		s.Properties[flag.Name] = flagSchema(flag)
		if sources.Annotated(flag, sources.AnnotationRequired) || sources.Annotated(flag, sources.AnnotationCommand) {
			s.Required = append(s.Required, flag.Name)
		}
	})
	return s
}

func idsSchema(description string) *schema {
	const idOrRange = `^[0-9]+( *- *[0-9]+)?$`
	return &schema{
		Description: description + ": numbers, or ranges like 2000-2999", Type: []string{"array", "integer", "string"}, Pattern: idOrRange,
		Items: &schema{Type: []string{"integer", "string"}, Pattern: idOrRange},
	}
}

func flagSchema(flag *pflag.Flag) *schema {
	text := []string{"string", "number", "boolean"} // each is read as typed
	s := &schema{Type: text, Enum: flag.Annotations[sources.AnnotationChoices]}
	_, s.Description = pflag.UnquoteUsage(flag)
	switch {
	case sources.Annotated(flag, sources.AnnotationCommand):
		s.Type, s.Items = []string{"array"}, &schema{Type: text}
	case IsList(flag):
		s.Type, s.Items = append([]string{"array"}, text...), &schema{Type: text}
	case flag.Value.Type() == "bool":
		s.Type = []string{"boolean"}
	case flag.Value.Type() == "duration":
		s.Type, s.Pattern = []string{"string"}, `^([0-9.]+(ns|us|ms|s|m|h))+$`
	}
	return s
}
