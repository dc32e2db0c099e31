package gateway

import (
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube"
)

// maxTrimmed is for how many clusters a document is kept.
const maxTrimmed = 8

// asksForTypes knows the kubernetes provider's request for OpenAPI, which is its
// only one without its name in the user agent. Any other gets the whole document.
func asksForTypes(req *http.Request) bool {
	return req.Method == http.MethodGet && req.URL.Path == "/openapi/v2" && req.URL.RawQuery == "timeout=30s" &&
		strings.HasPrefix(req.UserAgent(), "Go-http-client/") && !strings.Contains(req.Header.Get("Accept"), "protobuf")
}

// trimmedOpenAPI is the part of one cluster's document that the provider uses.
// Parsing the rest takes it seconds, in every plan.
type trimmedOpenAPI struct {
	// downloading lets the plans that start together share one download.
	downloading chan struct{}
	etag        string
	document    []byte
}

func (n *Network) openAPIOf(endpoint kube.Endpoint) *trimmedOpenAPI {
	n.mu.Lock()
	defer n.mu.Unlock()
	key := [2]string{endpoint.Server, endpoint.CA}
	if n.trimmed[key] == nil {
		if len(n.trimmed) == maxTrimmed {
			clear(n.trimmed)
		}
		n.trimmed[key] = &trimmedOpenAPI{downloading: make(chan struct{}, 1)}
	}
	return n.trimmed[key]
}

// fetch always asks the cluster, as the caller. What is kept is used only on a
// 304, which says both that it is current and that this identity may read it.
func (t *trimmedOpenAPI) fetch(l *link, req *http.Request) (*http.Response, error) {
	select {
	case t.downloading <- struct{}{}:
		defer func() { <-t.downloading }()
	case <-req.Context().Done():
		return nil, req.Context().Err()
	}
	conditional := req.Clone(req.Context())
	conditional.Header.Set("Accept-Encoding", "gzip")
	if conditional.Header.Del("If-None-Match"); t.etag != "" {
		conditional.Header.Set("If-None-Match", t.etag)
	}
	resp, err := l.send(conditional)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusNotModified && t.etag != "":
		resp.Body.Close()
	case resp.StatusCode != http.StatusOK:
		return resp, nil
	default:
		live, err := readDocument(resp)
		if err != nil {
			return nil, err
		}
		if t.document, err = schema.TypesOnly(live); err != nil {
			t.etag = ""
			return jsonResponse(req, live, false), nil // the provider will say what is wrong with it
		}
		t.etag = resp.Header.Get("Etag")
	}
	return jsonResponse(req, t.document, false), nil
}
