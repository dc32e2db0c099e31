package gateway

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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

// changingCluster has a new document after each download, as while a chart
// installs its CRDs, and takes ten seconds to send one.
type changingCluster struct {
	kept      keptDocument
	downloads atomic.Int32
}

func (c *changingCluster) RoundTrip(req *http.Request) (*http.Response, error) {
	version := c.downloads.Load() + 1
	if !strings.Contains(req.Header.Get("Accept"), "PartialObjectMetadataList") {
		c.downloads.Add(1)
		time.Sleep(10 * time.Second)
	}
	resp := jsonResponse(req, fmt.Appendf(nil, `{"definitions":{"A":{"title":"v%d"}},"items":[{"metadata":{"uid":"u","resourceVersion":"%[1]d"}}]}`, version), false)
	resp.Header.Set("Etag", fmt.Sprint(version))
	return resp, nil
}

// ask returns once the request is sent or waits, and later gives the version that it got.
func (c *changingCluster) ask(t *testing.T, revalidate revalidate, fingerprint, impersonated string) <-chan string {
	t.Helper()
	got := make(chan string, 1)
	req := newGet(t.Context(), "/")
	req.Header.Set("Impersonate-User", impersonated)
	go func() {
		defer close(got)
		if resp, err := c.kept.fetch(revalidate, &link{fingerprint: fingerprint, server: new(url.URL), requests: c}, req); err == nil {
			document, _ := readDocument(resp)
			got <- string(regexp.MustCompile(`v\d+`).Find(document))
		}
	}()
	synctest.Wait()
	return got
}

// The provider gives up after 30 seconds, and asks once for each manifest that it plans at once.
func TestRequestsThatWaitForADocumentShareTheNextDownload(t *testing.T) {
	for name, revalidate := range map[string]revalidate{"OpenAPI": fetchTypes, "CRDs": fetchCRDs} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := &changingCluster{kept: keptDocument{downloading: make(chan struct{}, 1)}}
				var answers []<-chan string
				for range 10 {
					answers = append(answers, c.ask(t, revalidate, "alice", ""))
				}
				answers = append(answers, c.ask(t, revalidate, "alice", "bob"), c.ask(t, revalidate, "bob", "bob"))
				var got []string
				for _, answer := range answers {
					got = append(got, <-answer)
				}
				got = append(got, <-c.ask(t, revalidate, "bob", "bob"))
				// None takes a download that began before it asked, or that was another's.
				if want := "v1" + strings.Repeat(" v2", 9) + " v3 v4 v5"; strings.Join(got, " ") != want {
					t.Errorf("got %v, want %s", got, want)
				}
			})
		})
	}
}
