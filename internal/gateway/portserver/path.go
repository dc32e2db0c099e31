package portserver

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
)

// Clients file their discovery cache by the server's address, so a block adds a
// path of its own to the gateway's. It selects nothing: the token does.
var clusterPath = regexp.MustCompile(`^` + api.GatewayPathPrefix + `[\w.-]+`)

// strayPath matches an API request that begins with anything else. The cluster
// would answer it with a 404, on which Terraform forgets the resource.
var strayPath = regexp.MustCompile(`^/([^/]*)/(.*/)?(apis?(/|$)|version$)`)

// isAt reports whether a kubeconfig's server is this gateway.
func (s *process) isAt(address string) bool {
	parsed, err := kube.ServerURL(address)
	return err == nil && kube.SameServer(parsed.Host, s.address())
}

// dropPath removes the block's own path from a request.
func (s *process) dropPath(r *http.Request, session *session) *fault.Error {
	if own := clusterPath.FindString(r.URL.Path); session.hasPath && own != "" {
		r.URL.Path, r.URL.RawPath = "/"+strings.TrimPrefix(r.URL.Path[len(own):], "/"), strings.TrimPrefix(r.URL.RawPath, own)
	}
	if found := strayPath.FindStringSubmatch(r.URL.Path); found == nil || found[1] == "api" || found[1] == "apis" || found[1] == "openapi" {
		return nil
	}
	return fault.New(fault.Usage, "the gateway cannot tell the path in `host` from the request's own",
		"write it as https://"+s.address()+api.GatewayPathPrefix+"NAME, with only letters, digits, dots, dashes and underscores in NAME, and add --gateway-path to args")
}
