package gateway

import (
	"fmt"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
)

func TestTheProviderGetsOpenAPIWithoutItsProse(t *testing.T) {
	const (
		unnamed, path = "Go-http-client/2.0", "/openapi/v2?timeout=30s"
		whole         = `{"paths":{"/a":{}},"definitions":{"Note":{"description":"Prose.","properties":{"description":{"type":"%s","description":"Prose."}}}}}`
	)
	var kind atomic.Value
	var downloads atomic.Int32
	kind.Store("string")
	r := onSockets(t, Options{})
	r.cluster(func(w http.ResponseWriter, req *http.Request) {
		now := fmt.Sprint(kind.Load())
		switch w.Header().Set("Etag", strconv.Quote(now)); {
		case now == "forbidden":
			http.Error(w, `{"kind":"Status"}`, http.StatusForbidden)
		case req.Header.Get("If-None-Match") == strconv.Quote(now):
			w.WriteHeader(http.StatusNotModified)
		case req.URL.Path == "/openapi/v2":
			downloads.Add(1)
			fmt.Fprintf(w, whole, now)
		}
	})
	for i, now := range []string{"string", "integer"} {
		kind.Store(now)
		for range 2 {
			r.get(unnamed, path).want(http.StatusOK, `"paths":{},"definitions":{"Note":{"properties":{"description":{"type":"`+now+`"}}}}}`)
		}
		if int(downloads.Load()) != i+1 {
			t.Errorf("%d downloads of %d documents", downloads.Load(), i+1)
		}
	}
	r.get(kubectl, path).want(http.StatusOK, fmt.Sprintf(whole, "integer"))
	r.get(unnamed, "/openapi/v2").want(http.StatusOK, fmt.Sprintf(whole, "integer"))
	kind.Store("forbidden")
	r.get(unnamed, path).want(http.StatusForbidden)
}
