package schema

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxNamed is how many missing fields a warning lists.
const maxNamed = 3

// Outdated returns a warning for each declared CRD that lacks a version or a
// field of the installed one, which it would hide from a plan.
func (crds CRDs) Outdated(liveList []byte) (warnings []string) {
	var list struct{ Items CRDs }
	if json.Unmarshal(liveList, &list) != nil {
		return nil
	}
	for _, installed := range list.Items {
		i := crds.index(installed.Metadata.Name)
		if i < 0 || crds[i].file == "" {
			continue
		}
		missing := crds[i].lacks(installed)
		if len(missing) > maxNamed {
			missing = append(missing[:maxNamed], fmt.Sprintf("%d more", len(missing)-maxNamed))
		}
		if len(missing) > 0 {
			warnings = append(warnings, fmt.Sprintf("warning: %s declares the CRD %s without %s, which the installed one has; plans go by the file, so update it",
				crds[i].file, installed.Metadata.Name, strings.Join(missing, ", ")))
		}
	}
	return warnings
}

func (c *CRD) lacks(installed CRD) (missing []string) {
	for _, version := range installed.Spec.Versions {
		i := slices.IndexFunc(c.Spec.Versions, func(v crdVersion) bool { return v.Name == version.Name })
		switch {
		case !version.Served:
		case i < 0:
			missing = append(missing, "the version "+version.Name)
		default:
			var ours, theirs fields
			_, _ = json.Unmarshal(c.Spec.Versions[i].Schema.Root, &ours), json.Unmarshal(version.Schema.Root, &theirs) // what has another shape has no fields
			missing = append(missing, ours.lacks(theirs, version.Name+" ")...)
		}
	}
	return missing
}

// fields is the part of a JSON schema that names them.
type fields struct {
	Properties                  map[string]fields
	Items, AdditionalProperties *fields
}

func (f fields) lacks(other fields, path string) (missing []string) {
	for _, name := range slices.Sorted(maps.Keys(other.Properties)) {
		if own, has := f.Properties[name]; has {
			missing = append(missing, own.lacks(other.Properties[name], path+"."+name)...)
		} else {
			missing = append(missing, path+"."+name)
		}
	}
	for _, elements := range [][2]*fields{{f.Items, other.Items}, {f.AdditionalProperties, other.AdditionalProperties}} {
		if elements[0] != nil && elements[1] != nil {
			missing = append(missing, elements[0].lacks(*elements[1], path+"[]")...)
		}
	}
	return missing
}
