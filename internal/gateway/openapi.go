package gateway

import (
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
)

// asksForTypes knows the kubernetes provider's request for OpenAPI, which is its
// only one without its name in the user agent. Any other gets the whole document.
func asksForTypes(req *http.Request) bool {
	return req.Method == http.MethodGet && req.URL.Path == "/openapi/v2" && req.URL.RawQuery == "timeout=30s" &&
		strings.HasPrefix(req.UserAgent(), "Go-http-client/") && !strings.Contains(req.Header.Get("Accept"), "protobuf")
}

// fetchTypes gives only the part of the document that the provider uses, since
// parsing the rest takes it seconds. Its version is the ETag.
func fetchTypes(kept versionedText, l *link, req *http.Request) (current versionedText, refusal *http.Response, err error) {
	if kept.version != "" {
		req.Header.Set("If-None-Match", kept.version)
	}
	resp, err := l.send(req)
	switch {
	case err != nil:
		return current, nil, err
	case resp.StatusCode == http.StatusNotModified && kept.version != "":
		resp.Body.Close()
		return kept, nil, nil
	case resp.StatusCode != http.StatusOK:
		return current, resp, nil
	}
	live, err := readDocument(resp)
	if err != nil {
		return current, nil, err
	}
	types, err := schema.TypesOnly(live)
	if err != nil {
		return versionedText{text: live}, nil, nil //nolint:nilerr // the provider will say what is wrong with it
	}
	return versionedText{text: types, version: resp.Header.Get("Etag")}, nil, nil
}
