package fakeaws

import (
	"crypto/rand"
	"io"
	"net/http"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// machine is what the container agent and the instance metadata service know.
type machine struct {
	containerRole, containerToken       string
	instanceRole, region, metadataToken string
}

// Container gives the container a role, and returns the agent's URL and the
// authorization token that it demands.
func (s *Server) Container(role string) (url, token string) {
	defer s.lock()()
	s.machine.containerRole, s.machine.containerToken = role, rand.Text()
	return s.URL + "/container", s.machine.containerToken
}

// Instance gives the instance a role and a region, and returns the variables
// that lead to its metadata service, which demands IMDSv2.
func (s *Server) Instance(role, region string) []string {
	defer s.lock()()
	s.machine.instanceRole, s.machine.region, s.machine.metadataToken = role, region, rand.Text()
	return []string{"AWS_EC2_METADATA_SERVICE_ENDPOINT=" + s.URL + "/", "AWS_EC2_METADATA_DISABLED=false", "AWS_METADATA_SERVICE_TIMEOUT=20"}
}

func (s *Server) serveContainer(w http.ResponseWriter, r *http.Request) {
	if s.machine.containerRole == "" || r.Header.Get("Authorization") != s.machine.containerToken {
		http.Error(w, "unknown token "+r.Header.Get("Authorization"), http.StatusUnauthorized)
		return
	}
	s.replyMachineKeys(w, s.machine.containerRole, "task")
}

func (s *Server) serveMetadata(w http.ResponseWriter, r *http.Request) {
	const ttl, roles = "X-Aws-Ec2-Metadata-Token-Ttl-Seconds", "/latest/meta-data/iam/security-credentials/"
	if r.Method == http.MethodPut && r.URL.Path == "/latest/api/token" && r.Header.Get(ttl) != "" {
		w.Header().Set(ttl, r.Header.Get(ttl))
		_, _ = io.WriteString(w, s.machine.metadataToken)
		return
	}
	switch path := r.URL.Path; {
	case r.Header.Get("X-Aws-Ec2-Metadata-Token") != s.machine.metadataToken:
		w.WriteHeader(http.StatusUnauthorized)
	case path == "/latest/meta-data/placement/region":
		_, _ = io.WriteString(w, s.machine.region)
	case path == "/latest/meta-data/placement/availability-zone/":
		_, _ = io.WriteString(w, s.machine.region+"a")
	case path == roles && s.machine.instanceRole != "":
		_, _ = io.WriteString(w, s.machine.instanceRole)
	case path == roles+s.machine.instanceRole && s.machine.instanceRole != "":
		s.replyMachineKeys(w, s.machine.instanceRole, "i-0123456789abcdef0")
	default:
		w.WriteHeader(http.StatusNotFound)
	}
}

func (s *Server) replyMachineKeys(w http.ResponseWriter, role, session string) {
	keys := s.newSession(role, session, 6*time.Hour, false)
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{
		"Code": "Success", "RoleArn": RoleARN(role), "AccessKeyId": keys.ID, "SecretAccessKey": keys.Secret, "Token": keys.SessionToken, "Expiration": keys.Expires,
	})
}
