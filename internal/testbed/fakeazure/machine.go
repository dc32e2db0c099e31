package fakeazure

import (
	"cmp"
	"net/http"
	"strconv"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// managedToken speaks App Service's protocol, so that no library looks for the metadata service.
func (s *Server) managedToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("X-Identity-Header") != s.identityHeader {
		fakecloud.Reply(w, http.StatusUnauthorized, fakecloud.Object{"message": "the identity header is wrong"})
		return
	}
	g := Grant{Client: r.FormValue("client_id"), Audience: r.FormValue("resource"), Proof: "managed"}
	token, expires := s.grant(g, cmp.Or(g.Client, r.FormValue("mi_res_id"), "system-assigned"))
	fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"access_token": token, "expires_on": strconv.FormatInt(expires, 10), "resource": g.Audience, "token_type": "Bearer"})
}

// instanceToken speaks a virtual machine's protocol, for a client that is given its address.
func (s *Server) instanceToken(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Metadata") != "true" {
		fakecloud.Reply(w, http.StatusBadRequest, fakecloud.Object{"error": "invalid_request"})
		return
	}
	r.Header.Set("X-Identity-Header", s.identityHeader)
	s.managedToken(w, r)
}
