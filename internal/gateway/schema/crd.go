package schema

import (
	"encoding/json"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	crdAPIVersion = "apiextensions.k8s.io/v1"
	crdKind       = "CustomResourceDefinition"
	// CRDListPath is where a server lists its CRDs.
	CRDListPath = "/apis/" + crdAPIVersion + "/customresourcedefinitions"
)

// CRD is the part of a CustomResourceDefinition that decides names and types.
type CRD struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name string `json:"name"`
	} `json:"metadata"`
	Spec struct {
		Group string `json:"group"`
		Scope string `json:"scope"`
		Names struct {
			Kind     string `json:"kind"`
			Plural   string `json:"plural"`
			Singular string `json:"singular,omitempty"`
		} `json:"names"`
		Versions []crdVersion `json:"versions"`
	} `json:"spec"`

	// file is where it was declared. It is empty for a snapshot's.
	file string
}

type crdVersion struct {
	Name    string `json:"name"`
	Served  bool   `json:"served"`
	Storage bool   `json:"storage"`
	Schema  struct {
		Root json.RawMessage `json:"openAPIV3Schema,omitempty"`
	} `json:"schema,omitzero"`
}

// normalize makes two copies of one CRD equal, wherever they came from.
func (c *CRD) normalize() (err error) {
	c.APIVersion, c.Kind = crdAPIVersion, crdKind
	for i := range c.Spec.Versions {
		if schema := &c.Spec.Versions[i].Schema; schema.Root != nil && err == nil {
			schema.Root, err = withoutDescriptions(schema.Root)
		}
	}
	return err
}

// CRDs are in order of precedence.
type CRDs []CRD

// Kind is one served version of a CRD.
type Kind struct {
	Group, Version string
	Resource       metav1.APIResource

	root json.RawMessage
}

// GroupVersion is such as example.com/v1.
func (k Kind) GroupVersion() string { return k.Group + "/" + k.Version }

// Schemaless reports whether the kind has no properties at its root. The
// provider plans such a resource with a dry run.
func (k Kind) Schemaless() bool {
	var root struct{ Properties map[string]json.RawMessage }
	return json.Unmarshal(k.root, &root) != nil || len(root.Properties) == 0
}

// Kinds returns all that the CRDs would have a server serve.
func (crds CRDs) Kinds() (kinds []Kind) {
	verbs := metav1.Verbs{"create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"}
	for _, crd := range crds {
		names := crd.Spec.Names
		resource := metav1.APIResource{Name: names.Plural, SingularName: names.Singular, Kind: names.Kind, Namespaced: crd.Spec.Scope == "Namespaced", Verbs: verbs}
		for _, version := range crd.Spec.Versions {
			if version.Served {
				kinds = append(kinds, Kind{Group: crd.Spec.Group, Version: version.Name, Resource: resource, root: version.Schema.Root})
			}
		}
	}
	return kinds
}

// List returns a list of the CRDs, followed by the live list's if one is given.
// The provider takes the first that matches, so a declared field can be used in
// the apply that adds it.
func (crds CRDs) List(live []byte) ([]byte, error) {
	list := struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta   `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}{TypeMeta: metav1.TypeMeta{APIVersion: crdAPIVersion, Kind: crdKind + "List"}}
	if err := decodeLive(live, &list); err != nil {
		return nil, err
	}
	items := make([]json.RawMessage, len(crds))
	for i, crd := range crds {
		var err error
		if items[i], err = json.Marshal(crd); err != nil {
			return nil, err
		}
	}
	list.Items = append(items, list.Items...)
	return json.Marshal(list)
}

func (crds CRDs) index(name string) int {
	return slices.IndexFunc(crds, func(crd CRD) bool { return crd.Metadata.Name == name })
}

// Over returns the CRDs, followed by those others that they do not replace.
func (crds CRDs) Over(others CRDs) CRDs {
	return slices.Concat(crds, slices.DeleteFunc(slices.Clone(others), func(other CRD) bool { return crds.index(other.Metadata.Name) >= 0 }))
}
