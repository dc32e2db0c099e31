package fakegoogle

import (
	"cmp"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// Cluster is what clusters.get tells.
type Cluster struct {
	// Status is such as PROVISIONING or RUNNING. With none, the cluster is not found.
	Status string
	// The addresses may be given as https URLs. They are withheld during PROVISIONING.
	Public, Private, DNS string
	// CA is PEM.
	CA string
	// Older answers without controlPlaneEndpointsConfig.
	Older bool
	// Forbidden withholds the permission to get it.
	Forbidden bool
	// APIDisabled is for a project that has yet to enable GKE, and DNSClosed for
	// a DNS endpoint without allowExternalTraffic.
	APIDisabled, DNSClosed bool
}

// SetCluster creates or changes a cluster.
func (s *Server) SetCluster(project, location, name string, cluster Cluster) {
	defer s.lock()()
	s.clusters[path.Join(project, location, name)] = cluster
}

func (s *Server) serveCluster(w http.ResponseWriter, r *http.Request) {
	if _, ok := s.authenticate(w, r); !ok {
		return
	}
	switch cluster := s.clusters[path.Join(r.PathValue("project"), r.PathValue("location"), r.PathValue("name"))]; {
	case cluster.APIDisabled:
		refuseDisabled(w)
	case cluster.Forbidden:
		refuse(w, http.StatusForbidden, `Required "container.clusters.get" permission(s).`)
	case cluster.Status == "":
		refuse(w, http.StatusNotFound, "Not found: "+r.URL.Path)
	case cluster.Status == "PROVISIONING":
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"status": cluster.Status})
	default:
		fakecloud.Reply(w, http.StatusOK, cluster.describe())
	}
}

func refuseDisabled(w http.ResponseWriter) {
	fakecloud.Reply(w, http.StatusForbidden, fakecloud.Object{"error": fakecloud.Object{
		"code": http.StatusForbidden, "message": "Kubernetes Engine API has not been used in this project before or it is disabled.",
		"details": []fakecloud.Object{{"@type": "type.googleapis.com/google.rpc.ErrorInfo", "reason": "SERVICE_DISABLED"}},
	}})
}

// serveProjects gives one project a page.
func (s *Server) serveProjects(w http.ResponseWriter, r *http.Request) {
	if _, ok := s.authenticate(w, r); !ok {
		return
	}
	page := fakecloud.Object{}
	var later []string
	for key := range s.clusters {
		if project, _, _ := strings.Cut(key, "/"); project > r.FormValue("pageToken") {
			later = append(later, project)
		}
	}
	if len(later) > 0 {
		page["projects"], page["nextPageToken"] = []fakecloud.Object{{"projectId": slices.Min(later)}}, slices.Min(later)
	}
	fakecloud.Reply(w, http.StatusOK, page)
}

// serveClusters refuses the whole project for one cluster that is Forbidden or APIDisabled.
func (s *Server) serveClusters(w http.ResponseWriter, r *http.Request) {
	if _, ok := s.authenticate(w, r); !ok {
		return
	}
	var listed []fakecloud.Object
	for key, cluster := range s.clusters {
		switch parts := strings.Split(key, "/"); {
		case parts[0] != r.PathValue("project"):
		case cluster.APIDisabled:
			refuseDisabled(w)
			return
		case cluster.Forbidden:
			refuse(w, http.StatusForbidden, `Required "container.clusters.list" permission(s).`)
			return
		default:
			listed = append(listed, fakecloud.Object{"name": parts[2], "location": parts[1]})
		}
	}
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"clusters": listed})
}

func (c Cluster) describe() fakecloud.Object {
	public, private, dns := strings.TrimPrefix(c.Public, "https://"), strings.TrimPrefix(c.Private, "https://"), strings.TrimPrefix(c.DNS, "https://")
	described := fakecloud.Object{"status": c.Status, "endpoint": cmp.Or(public, private, dns), "masterAuth": fakecloud.Object{"clusterCaCertificate": []byte(c.CA)}}
	addresses := fakecloud.Object{"publicEndpoint": public, "privateEndpoint": private}
	if c.Older {
		described["privateClusterConfig"] = addresses
		return described
	}
	addresses["enabled"] = public+private != ""
	described["controlPlaneEndpointsConfig"] = fakecloud.Object{"ipEndpointsConfig": addresses, "dnsEndpointConfig": fakecloud.Object{"endpoint": dns, "allowExternalTraffic": !c.DNSClosed}}
	return described
}
