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
func fetchTypes(d *keptDocument, l *link, req *http.Request) (*http.Response, error) {
	document, etag := d.read()
	if etag != "" {
		req.Header.Set("If-None-Match", etag)
	}
	resp, err := l.send(req)
	switch {
	case err != nil:
		return nil, err
	case resp.StatusCode == http.StatusNotModified && etag != "":
		resp.Body.Close()
		return jsonResponse(req, document, false), nil
	case resp.StatusCode != http.StatusOK:
		return resp, nil
	}
	live, err := readDocument(resp)
	if err != nil {
		return nil, err
	}
	if document, err = schema.TypesOnly(live); err != nil {
		return jsonResponse(req, live, false), nil //nolint:nilerr // the provider will say what is wrong with it
	}
	d.keep(document, resp.Header.Get("Etag"))
	return jsonResponse(req, document, false), nil
}
