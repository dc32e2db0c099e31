package gateway

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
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

func TestTheCRDListIsKeptBetweenGatewaysAndCheckedAsTheCaller(t *testing.T) {
	const item = `{"items":[{"metadata":{"uid":"u","resourceVersion":"%d"}%s}]}`
	var version, downloads atomic.Int32
	whole := func() string { return fmt.Sprintf(item, version.Load(), `,"spec":{"description":"Prose."}`) }
	home := t.TempDir()
	r := onSockets(t, Options{Caller: caller.New(testbed.HomeEnv(home), home)})
	r.cluster(func(w http.ResponseWriter, req *http.Request) {
		switch {
		case req.URL.Path != schema.CRDListPath:
		case version.Load() < 0:
			http.Error(w, `{"kind":"Status"}`, http.StatusForbidden)
		case strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadataList"):
			fmt.Fprintf(w, item, version.Load(), "")
		default:
			downloads.Add(1)
			fmt.Fprint(w, whole())
		}
	})
	listAfresh := func(when string, wantDownloads int32) {
		t.Helper()
		clear(r.upstream.locator.network.kept)
		if r.get(provider, schema.CRDListPath).want(http.StatusOK, whole()); downloads.Load() != wantDownloads {
			t.Errorf("%s: %d downloads, want %d", when, downloads.Load(), wantDownloads)
		}
	}
	listAfresh("at first", 1)
	listAfresh("with nothing changed", 1)
	version.Add(1)
	listAfresh("with a CRD changed", 2)
	files, _ := filepath.Glob(caller.New(testbed.HomeEnv(home), home).CacheDir() + "/clusters/*")
	packed, err := os.ReadFile(files[0])
	check(t, err)
	check(t, os.WriteFile(files[0], packed[:len(packed)-1], 0o600))
	listAfresh("with the file cut short", 3)
	listAfresh("with the file mended", 3)
	version.Store(-1)
	r.get(provider, schema.CRDListPath).want(http.StatusForbidden)
}
