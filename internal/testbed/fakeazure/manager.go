package fakeazure

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// Group is the one resource group.
const Group = "platform"

// Cluster is an AKS cluster.
type Cluster struct {
	// State is Succeeded unless set.
	State string
	// LocalAccounts says that it does not use Entra ID.
	LocalAccounts bool
	// Kubeconfig is what users are given, and AdminKubeconfig administrators.
	Kubeconfig, AdminKubeconfig string
}

// SetCluster creates or replaces one.
func (s *Server) SetCluster(name string, cluster Cluster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.clusters[name] = cluster
}

const clusterType = "/providers/Microsoft.ContainerService/managedClusters"

func fail(w http.ResponseWriter, status int, code string) {
	fakecloud.Reply(w, status, fakecloud.Object{"error": fakecloud.Object{"code": code, "message": http.StatusText(status)}})
}

func (s *Server) routeManager(mux *http.ServeMux) {
	handle := func(method, path string, serve http.HandlerFunc) {
		mux.HandleFunc(method+" /subscriptions/{subscription}"+path, func(w http.ResponseWriter, r *http.Request) {
			_, err := s.verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), "https://management.core.windows.net/")
			_, exists := s.clusters[r.PathValue("name")]
			switch {
			case err != nil:
				fail(w, http.StatusUnauthorized, "InvalidAuthenticationToken")
			case r.FormValue("api-version") == "":
				fail(w, http.StatusBadRequest, "MissingApiVersionParameter")
			case r.PathValue("subscription") != Subscription:
				fail(w, http.StatusNotFound, "SubscriptionNotFound")
			case r.PathValue("name") != "" && r.PathValue("group") != Group:
				fail(w, http.StatusNotFound, "ResourceGroupNotFound")
			case r.PathValue("name") != "" && !exists:
				fail(w, http.StatusNotFound, "ResourceNotFound")
			default:
				serve(w, r)
			}
		})
	}
	const cluster = "/resourceGroups/{group}" + clusterType + "/{name}"
	handle(http.MethodGet, clusterType, s.list)
	handle(http.MethodGet, cluster, func(w http.ResponseWriter, r *http.Request) {
		fakecloud.Reply(w, http.StatusOK, s.describe(r.PathValue("name")))
	})
	handle(http.MethodPost, cluster+"/{action}", func(w http.ResponseWriter, r *http.Request) {
		found := s.clusters[r.PathValue("name")]
		kubeconfig := map[string]string{"listClusterUserCredential": found.Kubeconfig, "listClusterAdminCredential": found.AdminKubeconfig}[r.PathValue("action")]
		if kubeconfig == "" {
			fail(w, http.StatusForbidden, "AuthorizationFailed")
			return
		}
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"kubeconfigs": []fakecloud.Object{{"name": "cluster", "value": []byte(kubeconfig)}}})
	})
}

func (s *Server) describe(name string) fakecloud.Object {
	properties := fakecloud.Object{"provisioningState": cmp.Or(s.clusters[name].State, "Succeeded")}
	if !s.clusters[name].LocalAccounts {
		properties["aadProfile"] = fakecloud.Object{"managed": true, "tenantID": Tenant}
	}
	return fakecloud.Object{
		"id": "/subscriptions/" + Subscription + "/resourcegroups/" + Group + clusterType + "/" + name, "name": name, "location": "westeurope",
		"properties": properties,
	}
}

// list gives one cluster a page.
func (s *Server) list(w http.ResponseWriter, r *http.Request) {
	page := fakecloud.Object{"value": []fakecloud.Object{}}
	for _, name := range slices.Sorted(maps.Keys(s.clusters)) {
		if name > r.FormValue("after") {
			page["value"], page["nextLink"] = []fakecloud.Object{s.describe(name)}, "https://"+r.Host+r.URL.Path+"?api-version=1&after="+url.QueryEscape(name)
			break
		}
	}
	fakecloud.Reply(w, http.StatusOK, page)
}
