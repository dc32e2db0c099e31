package schema

import (
	"encoding/json"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Discovery is the path of a discovery document: /api, /api/v1, /apis,
// /apis/GROUP or /apis/GROUP/VERSION.
type Discovery struct {
	core           bool
	group, version string
}

// ParseDiscovery reports whether the path is that of a discovery document.
func ParseDiscovery(path string) (Discovery, bool) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	padded := slices.Concat(parts, []string{"", ""})
	switch parts[0] {
	case "api":
		return Discovery{core: true, version: padded[1]}, len(parts) <= 2
	case "apis":
		return Discovery{group: padded[1], version: padded[2]}, len(parts) <= 3
	}
	return Discovery{}, false
}

func (d Discovery) groupVersion() string { return strings.TrimPrefix(d.group+"/"+d.version, "/") }

func (d Discovery) lists(kind Kind) bool {
	return !d.core && (d.group == "" || d.group == kind.Group) && (d.version == "" || d.version == kind.Version)
}

func typed(kind string) metav1.TypeMeta { return metav1.TypeMeta{APIVersion: "v1", Kind: kind} }

// Discovery returns a document in its plain form, or nil if there is none.
func (s *Snapshot) Discovery(d Discovery) ([]byte, error) {
	switch {
	case d.version != "":
		if resources, ok := s.Resources[d.groupVersion()]; ok {
			return json.Marshal(metav1.APIResourceList{TypeMeta: typed("APIResourceList"), GroupVersion: d.groupVersion(), APIResources: resources})
		}
	case d.core:
		return json.Marshal(metav1.APIVersions{TypeMeta: typed("APIVersions"), Versions: []string{"v1"}})
	case d.group == "":
		return json.Marshal(metav1.APIGroupList{TypeMeta: typed("APIGroupList"), Groups: s.Groups})
	default:
		if i := groupIndex(s.Groups, d.group); i >= 0 {
			group := s.Groups[i]
			group.TypeMeta = typed("APIGroup")
			return json.Marshal(group)
		}
	}
	return nil, nil
}

// With returns the document, which may be nil, with those kinds added that
// belong in it.
func (d Discovery) With(document []byte, kinds []Kind) ([]byte, error) {
	kinds = slices.DeleteFunc(slices.Clone(kinds), func(kind Kind) bool { return !d.lists(kind) })
	switch {
	case len(kinds) == 0:
		return document, nil
	case d.version != "":
		return amended(document, metav1.APIResourceList{TypeMeta: typed("APIResourceList"), GroupVersion: d.groupVersion()}, kinds, addResource)
	case d.group != "":
		return amended(document, metav1.APIGroup{TypeMeta: typed("APIGroup"), Name: d.group}, kinds, addVersion)
	}
	return amended(document, metav1.APIGroupList{TypeMeta: typed("APIGroupList")}, kinds, addGroup)
}

func amended[T any](text []byte, document T, kinds []Kind, add func(*T, Kind)) ([]byte, error) {
	if err := decodeLive(text, &document); err != nil {
		return nil, err
	}
	for _, kind := range kinds {
		add(&document, kind)
	}
	return json.Marshal(document)
}

func addGroup(list *metav1.APIGroupList, kind Kind) {
	i := groupIndex(list.Groups, kind.Group)
	if i < 0 {
		i, list.Groups = len(list.Groups), append(list.Groups, metav1.APIGroup{Name: kind.Group})
	}
	addVersion(&list.Groups[i], kind)
}

func addVersion(group *metav1.APIGroup, kind Kind) {
	version := metav1.GroupVersionForDiscovery{GroupVersion: kind.GroupVersion(), Version: kind.Version}
	if len(group.Versions) == 0 {
		group.PreferredVersion = version
	}
	if !slices.Contains(group.Versions, version) {
		group.Versions = append(group.Versions, version)
	}
}

func addResource(list *metav1.APIResourceList, kind Kind) {
	if !kind.listedIn(list) {
		list.APIResources = append(list.APIResources, kind.Resource)
	}
}

func (k Kind) listedIn(list *metav1.APIResourceList) bool {
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool { return r.Name == k.Resource.Name })
}

// ServedBy reports whether the live document of the kind's version lists it.
func (k Kind) ServedBy(live []byte) bool {
	var list metav1.APIResourceList
	return json.Unmarshal(live, &list) == nil && k.listedIn(&list)
}

func groupIndex(groups []metav1.APIGroup, name string) int {
	return slices.IndexFunc(groups, func(group metav1.APIGroup) bool { return group.Name == name })
}
