package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// Getter returns a live server's JSON at a path.
type Getter func(path string) ([]byte, error)

func fetch[T any](get Getter, path string, document *T) error {
	text, err := get(path)
	if err != nil {
		return err
	}
	return decodeLive(text, document)
}

// Capture takes a snapshot. What one broken add-on or a narrow role withholds
// is left out, with a warning.
func Capture(get Getter) (s *Snapshot, warnings []string, err error) {
	var server struct{ GitVersion string }
	if err := fetch(get, "/version", &server); err != nil {
		return nil, nil, err
	}
	s = &Snapshot{Format: snapshotFormat, Version: server.GitVersion, Resources: map[string][]metav1.APIResource{}}
	if err := s.captureCRDs(get); fault.Is(err, fault.Refused) {
		warnings = append(warnings, fmt.Sprintf("the CRDs are left out, so declare them with --crds: %v", err))
	} else if err != nil {
		return nil, nil, err
	}
	custom := map[metav1.GroupVersionKind]bool{}
	for _, kind := range s.CRDs.Kinds() {
		for _, name := range []string{kind.Resource.Kind, kind.Resource.Kind + "List"} {
			custom[metav1.GroupVersionKind{Group: kind.Group, Version: kind.Version, Kind: name}] = true
		}
	}
	missed, err := s.captureDiscovery(get, custom)
	if err != nil {
		return nil, nil, err
	}
	return s, append(warnings, missed...), s.captureDefinitions(get, custom)
}

func (s *Snapshot) captureCRDs(get Getter) error {
	var list struct{ Items CRDs }
	if err := fetch(get, CRDListPath, &list); err != nil {
		return err
	}
	s.CRDs = list.Items
	for i := range s.CRDs {
		if err := s.CRDs[i].normalize(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Snapshot) captureDiscovery(get Getter, custom map[metav1.GroupVersionKind]bool) (warnings []string, err error) {
	var core metav1.APIResourceList
	if err := fetch(get, "/api/v1", &core); err != nil {
		return nil, err
	}
	s.Resources["v1"] = core.APIResources
	var list metav1.APIGroupList
	if err := fetch(get, "/apis", &list); err != nil {
		return nil, err
	}
	for _, group := range list.Groups {
		var kept []metav1.GroupVersionForDiscovery
		for _, version := range group.Versions {
			var served metav1.APIResourceList
			if err := fetch(get, "/apis/"+version.GroupVersion, &served); err != nil {
				warnings = append(warnings, fmt.Sprintf("%s is left out: %v", version.GroupVersion, err))
			}
			if resources := builtinResources(served.APIResources, group.Name, version.Version, custom); len(resources) > 0 {
				kept, s.Resources[version.GroupVersion] = append(kept, version), resources
			}
		}
		if len(kept) > 0 {
			s.Groups = append(s.Groups, metav1.APIGroup{Name: group.Name, Versions: kept, PreferredVersion: kept[0]})
		}
	}
	return warnings, nil
}

// builtinResources drops custom resources, and their subresources with them.
func builtinResources(resources []metav1.APIResource, group, version string, custom map[metav1.GroupVersionKind]bool) []metav1.APIResource {
	isCustom := map[string]bool{}
	for _, r := range resources {
		isCustom[r.Name] = custom[metav1.GroupVersionKind{Group: group, Version: version, Kind: r.Kind}]
	}
	return slices.DeleteFunc(resources, func(r metav1.APIResource) bool {
		parent, _, _ := strings.Cut(r.Name, "/")
		return isCustom[parent]
	})
}

func (s *Snapshot) captureDefinitions(get Getter, custom map[metav1.GroupVersionKind]bool) (err error) {
	var document openAPI
	if err := fetch(get, "/openapi/v2", &document); err != nil {
		return err
	}
	s.Definitions = map[string]json.RawMessage{}
	for name, definition := range document.Definitions {
		var describes struct {
			Kinds []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
		}
		if err := decodeLive(definition, &describes); err != nil {
			return err
		}
		if len(describes.Kinds) == 1 && custom[describes.Kinds[0]] {
			continue
		}
		if s.Definitions[name], err = withoutDescriptions(definition); err != nil {
			return err
		}
	}
	return nil
}
