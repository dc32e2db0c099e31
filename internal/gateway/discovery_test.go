package gateway

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"testing"

	apidiscovery "k8s.io/api/apidiscovery/v2"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// discover lists every resource that the two aggregated documents name.
func (r *rig) discover() (resources []string) {
	r.t.Helper()
	for _, path := range []string{"/api", "/apis"} {
		req := r.request(provider, http.MethodGet, path, nil)
		req.Header.Set("Accept", schema.AggregatedType+",application/json")
		answer := r.do(req).want(http.StatusOK)
		var list apidiscovery.APIGroupDiscoveryList
		if check(r.t, json.Unmarshal([]byte(answer.body), &list)); !schema.IsAggregated(answer.header.Get("Content-Type")) {
			r.t.Errorf("%s is of the type %s", path, answer.header.Get("Content-Type"))
		}
		for _, group := range list.Items {
			for _, version := range group.Versions {
				for _, resource := range version.Resources {
					resources = append(resources, fmt.Sprintf("%s/%s %s %s %s %d", group.Name, version.Version, resource.Resource, resource.ResponseKind.Kind, resource.Scope, len(resource.Subresources)))
				}
			}
		}
	}
	slices.Sort(resources)
	return resources
}

func TestDiscoveryIsAggregatedAndTheSameWithOrWithoutACluster(t *testing.T) {
	r := onSockets(t, withSnapshot(t))
	fromSnapshot := r.discover()
	if !slices.Contains(fromSnapshot, "example.com/v1 widgets Widget Namespaced 0") || !slices.Contains(fromSnapshot, "/v1 nodes Node Cluster 2") {
		t.Errorf("with no cluster: %q", fromSnapshot)
	}
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{})
	r.setDaemon(func(api.AccessRequest) (api.Access, error) {
		return accessTo(kube.Endpoint{Server: cluster.Server, CA: cluster.CA}, cluster.AdminToken), nil
	})
	if live := r.discover(); !slices.Equal(live, fromSnapshot) {
		t.Errorf("with a cluster: %q\nwithout: %q", live, fromSnapshot)
	}
}
