package fakeaws

import (
	"encoding/json"
	"io"
	"net/http"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// ClusterChange is a call of CreateCluster or DeleteCluster. The cluster stays
// CREATING or DELETING until the test carries it out, with [Server.SetCluster].
type ClusterChange struct {
	Region, Name string
	Deletes      bool
}

// ClusterChanges has room for a test's few.
func (s *Server) ClusterChanges() <-chan ClusterChange { return s.changes }

func (s *Server) serveCreateCluster(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	var asked fakecloud.Object
	_ = json.Unmarshal(body, &asked) // it then has no name
	name, _ := asked["name"].(string)
	_, region, refused := s.authenticate(r, body, "eks")
	key := Account + "/" + region + "/" + name
	switch {
	case refused != nil:
		refuseJSON(w, refused)
	case name == "" || asked["roleArn"] == nil || asked["resourcesVpcConfig"] == nil:
		refuseJSON(w, &refusal{http.StatusBadRequest, "InvalidParameterException", "name, roleArn and resourcesVpcConfig are required"})
	case s.clusters[key].Status != "":
		refuseJSON(w, &refusal{http.StatusConflict, "ResourceInUseException", "Cluster already exists with name: " + name})
	default:
		asked["createdAt"] = time.Now().Unix()
		s.clusters[key], s.created[key] = Cluster{Status: "CREATING"}, asked
		s.changes <- ClusterChange{Region: region, Name: name}
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"cluster": fakecloud.Object{"name": name, "status": "CREATING"}})
	}
}

func (s *Server) serveDeleteCluster(w http.ResponseWriter, r *http.Request) {
	name := r.PathValue("name")
	_, region, refused := s.authenticate(r, nil, "eks")
	key := Account + "/" + region + "/" + name
	switch cluster := s.clusters[key]; {
	case refused != nil:
		refuseJSON(w, refused)
	case cluster.Status == "":
		refuseJSON(w, &refusal{http.StatusNotFound, "ResourceNotFoundException", "No cluster found for name: " + name + "."})
	default:
		cluster.Status = "DELETING"
		s.clusters[key] = cluster
		s.changes <- ClusterChange{Region: region, Name: name, Deletes: true}
		fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"cluster": fakecloud.Object{"name": name, "status": cluster.Status}})
	}
}
