package gateway

import (
	"bytes"
	"io"
	"net/http"
	"strconv"
	"strings"
)

// maxKeptBody is above the 3 MiB that an API server accepts for an object.
const maxKeptBody = 4 << 20

// resourcePath is /api/VERSION or /apis/GROUP/VERSION, an optional namespace,
// and then RESOURCE/NAME/SUBRESOURCE as far as they are given.
type resourcePath struct{ group, version, resource, name, subresource string }

func parseResourcePath(path string) (p resourcePath) {
	parts := strings.Split(strings.Trim(path, "/"), "/")
	switch {
	case parts[0] == "api" && len(parts) > 2:
		p.version, parts = parts[1], parts[2:]
	case parts[0] == "apis" && len(parts) > 3:
		p.group, p.version, parts = parts[1], parts[2], parts[3:]
	default:
		return p
	}
	if parts[0] == "namespaces" && len(parts) > 2 {
		parts = parts[2:]
	}
	parts = append(parts, "", "")
	p.resource, p.name, p.subresource = parts[0], parts[1], parts[2]
	return p
}

// reachesWorkload reports whether the server passes the request on to a pod, a
// service or a node.
func reachesWorkload(req *http.Request) bool {
	return parseResourcePath(req.URL.Path).subresource == "proxy"
}

// isStream reports whether the request lasts until its client ends it.
func isStream(req *http.Request) bool {
	on := func(name string) bool {
		set, _ := strconv.ParseBool(req.URL.Query().Get(name))
		return set
	}
	return on("watch") || on("follow") || req.Header.Get("Upgrade") != ""
}

// fromKubernetesProvider goes by the name of its program, which client-go puts
// in the user agent of every request about a manifest.
func fromKubernetesProvider(req *http.Request) bool {
	return strings.Contains(req.UserAgent(), "terraform-provider-kubernetes")
}

// keepBody reads the body so that it can be sent again. One that is too large,
// or that may be a workload's stream, is passed on as it arrives.
func keepBody(req *http.Request) error {
	if req.Body == nil || req.ContentLength > maxKeptBody || req.ContentLength < 0 && reachesWorkload(req) {
		return nil
	}
	body, err := io.ReadAll(io.LimitReader(req.Body, maxKeptBody+1))
	if err != nil {
		return err
	}
	req.Body = io.NopCloser(io.MultiReader(bytes.NewReader(body), req.Body))
	if len(body) <= maxKeptBody {
		req.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
	}
	return nil
}

func canResend(req *http.Request) bool { return req.Body == nil || req.GetBody != nil }
