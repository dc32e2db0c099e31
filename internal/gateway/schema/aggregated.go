package schema

import (
	"encoding/json"
	"mime"
	"slices"
	"strings"

	apidiscovery "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// AggregatedType is the media type of the one discovery document that lists
// every resource. Without it a client asks for each group, at its rate limit.
const AggregatedType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"

// IsAggregated reports whether a Content-Type is, or an Accept offers, that type.
func IsAggregated(header string) bool {
	return slices.ContainsFunc(strings.Split(header, ","), func(offer string) bool {
		mediaType, parameters, _ := mime.ParseMediaType(offer)
		return mediaType == "application/json" && parameters["v"] == "v2" && parameters["as"] == "APIGroupDiscoveryList"
	})
}

// IsRoot reports whether it is /api or /apis, which have an aggregated form.
func (d Discovery) IsRoot() bool { return d.group == "" && d.version == "" }

// Aggregated returns a root document in that form.
func (s *Snapshot) Aggregated(d Discovery) ([]byte, error) {
	list := apidiscovery.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{APIVersion: apidiscovery.SchemeGroupVersion.String(), Kind: "APIGroupDiscoveryList"}}
	groups := s.Groups
	if d.core {
		groups = []metav1.APIGroup{{Versions: []metav1.GroupVersionForDiscovery{{GroupVersion: "v1", Version: "v1"}}}}
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			for _, resource := range s.Resources[version.GroupVersion] {
				addAggregated(&list, Kind{Group: group.Name, Version: version.Version, Resource: resource})
			}
		}
	}
	return json.Marshal(list)
}

// AggregatedWith is [Discovery.With] for that form.
func (d Discovery) AggregatedWith(document []byte, kinds []Kind) ([]byte, error) {
	if d.core || len(kinds) == 0 {
		return document, nil
	}
	return amended(document, apidiscovery.APIGroupDiscoveryList{}, kinds, addAggregated)
}

// addAggregated expects a subresource after its resource, as servers list them.
func addAggregated(list *apidiscovery.APIGroupDiscoveryList, kind Kind) {
	group := findOrAdd(&list.Items, apidiscovery.APIGroupDiscovery{ObjectMeta: metav1.ObjectMeta{Name: kind.Group}},
		func(g apidiscovery.APIGroupDiscovery) bool { return g.Name == kind.Group })
	version := findOrAdd(&group.Versions, apidiscovery.APIVersionDiscovery{Version: kind.Version, Freshness: apidiscovery.DiscoveryFreshnessCurrent},
		func(v apidiscovery.APIVersionDiscovery) bool { return v.Version == kind.Version })
	r, scope := kind.Resource, apidiscovery.ScopeCluster
	if r.Namespaced {
		scope = apidiscovery.ScopeNamespace
	}
	name, subresource, _ := strings.Cut(r.Name, "/")
	responseKind := &metav1.GroupVersionKind{Group: r.Group, Version: r.Version, Kind: r.Kind}
	resource := findOrAdd(&version.Resources, apidiscovery.APIResourceDiscovery{
		Resource: name, ResponseKind: responseKind, Scope: scope, SingularResource: r.SingularName, Verbs: r.Verbs, ShortNames: r.ShortNames, Categories: r.Categories,
	}, func(other apidiscovery.APIResourceDiscovery) bool { return other.Resource == name })
	if subresource != "" {
		resource.Subresources = append(resource.Subresources, apidiscovery.APISubresourceDiscovery{Subresource: subresource, ResponseKind: responseKind, Verbs: r.Verbs})
	}
}

func findOrAdd[T any](list *[]T, fresh T, matches func(T) bool) *T {
	i := slices.IndexFunc(*list, matches)
	if i < 0 {
		i, *list = len(*list), append(*list, fresh)
	}
	return &(*list)[i]
}
