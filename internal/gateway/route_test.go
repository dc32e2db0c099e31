package gateway

import (
	"compress/gzip"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/gateway/schema"
)

const (
	widget = "/apis/example.com/v1/namespaces/default/widgets/w"
	blob   = "/apis/example.com/v1/namespaces/default/blobs/b"
	dryRun = "?dryRun=All"
)

func TestAnAbsentClusterAnswersSchemaQuestions(t *testing.T) {
	inBubble(t, func(r *rig) {
		for path, phrase := range map[string]string{
			"/api": `"versions":["v1"]`, "/api/v1": `"name":"configmaps"`, "/apis?timeout=32s": `"groupVersion":"apps/v1"`, "/apis/": `"name":"batch"`,
			"/apis/apps": `"kind":"APIGroup"`, "/apis/apps/v1": `"kind":"Deployment"`, "/openapi/v2": `"io.k8s.api.apps.v1.Deployment":`,
		} {
			r.get(provider, path).want(http.StatusOK, phrase)
			r.get(kubectl, path).want(http.StatusOK, phrase).without("example.com")
		}
		r.get(provider, "/apis").want(http.StatusOK, `"preferredVersion":{"groupVersion":"example.com/v1"`)
		r.get(provider, "/apis/example.com").want(http.StatusOK, `"groupVersion":"example.com/v1"`)
		r.get(provider, "/apis/example.com/v1").want(http.StatusOK, `"name":"widgets","singularName":"","namespaced":true,"kind":"Widget"`, `"kind":"Blob"`)
		r.get(provider, schema.CRDListPath).want(http.StatusOK, `"kind":"CustomResourceDefinitionList"`, `"size":{"type":"integer"}`)
		r.send(provider, http.MethodPatch, blob+dryRun, "kind: Blob").want(http.StatusOK, `{"kind":"Blob"}`)
	})
}

func TestAnAbsentClusterNeverAnswers404OrInventsAnObject(t *testing.T) {
	inBubble(t, func(r *rig) {
		refused := func(p reply) {
			p.wantRefusal("kube-cred: waiting for the cluster of demo: k3s.yaml does not exist", "create it", "depends_on", "terraform state rm").without("--kubernetes-version")
		}
		for _, path := range []string{
			"/", "/version", "/readyz", "/api/v2", "/apis/unknown.io", "/apis/apps/v9", "/apis/example.com/v2", "/openapi/v3", configMaps, configMaps + "/a", widget, blob,
			schema.CRDListPath + "/widgets.example.com", schema.CRDListPath + "?watch=true", schema.CRDListPath + "?labelSelector=a",
		} {
			for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
				refused(r.send(provider, method, path, ""))
			}
		}
		refused(r.get(kubectl, schema.CRDListPath))
		refused(r.get(helmProvider, "/apis/example.com/v1"))
		refused(r.send(provider, http.MethodPost, schema.CRDListPath, "{}"))
		for _, path := range []string{blob, widget + dryRun, configMaps + "/a" + dryRun} {
			refused(r.send(provider, http.MethodPatch, path, "{}"))
		}
		refused(r.send(kubectl, http.MethodPatch, blob+dryRun, "{}"))
		req := r.request(kubectl, http.MethodGet, "/openapi/v2", nil)
		req.Header.Set("Accept", "application/com.github.proto-openapi.spec.v2@v1.0+protobuf")
		refused(r.do(req))
	})
}

func TestWithoutAPinNothingIsAnsweredAhead(t *testing.T) {
	r := onSockets(t, Options{Schema: schema.Shared(nil, withSnapshot(t).Schema.CRDs)})
	for _, path := range []string{"/api", "/apis", "/apis/example.com/v1", "/openapi/v2", schema.CRDListPath} {
		r.get(provider, path).wantRefusal("add --kubernetes-version or --schema")
	}
	r.cluster(says("as it is"))
	r.send(provider, http.MethodPatch, blob+dryRun, "{}").want(http.StatusOK, "as it is")
	r.get(provider, "/openapi/v2").want(http.StatusOK, "as it is")
}

// documents serves each path's JSON, compressed if that is allowed.
func documents(byPath map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		document, ok := byPath[req.URL.Path]
		switch {
		case !ok:
			http.NotFound(w, req)
		case req.Header.Get("If-None-Match") != "":
			w.WriteHeader(http.StatusNotModified)
		case strings.Contains(req.Header.Get("Accept"), "APIGroupDiscoveryList"):
			_, _ = io.WriteString(w, `{"kind":"APIGroupDiscoveryList"}`)
		case req.Header.Get("Accept-Encoding") == "gzip":
			w.Header().Set("Content-Encoding", "gzip")
			compressed := gzip.NewWriter(w)
			defer compressed.Close()
			_, _ = io.WriteString(compressed, document)
		default:
			_, _ = io.WriteString(w, document)
		}
	}
}

func TestALiveClusterIsAmendedForTheProviderAlone(t *testing.T) {
	r := onSockets(t, withSnapshot(t))
	live := map[string]string{
		"/apis":            `{"kind":"APIGroupList","groups":[{"name":"live.io"}]}`,
		"/apis/live.io/v1": `{"resources":[{"name":"lives"}]}`,
		schema.CRDListPath: `{"metadata":{"resourceVersion":"7"},"items":[{"metadata":{"name":"widgets.example.com","uid":"live"}}]}`,
	}
	r.cluster(documents(live))
	req := r.request(provider, http.MethodGet, "/apis", nil)
	req.Header.Set("Accept", "application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json")
	req.Header.Set("If-None-Match", `"1"`)
	r.do(req).want(http.StatusOK, `"live.io"`, `"example.com/v1"`).without("apps")
	r.get(provider, "/apis/live.io/v1").want(http.StatusOK, "lives")
	r.get(provider, "/apis/example.com/v1").want(http.StatusOK, `"widgets"`)
	r.get(provider, "/apis/other.io/v1").want(http.StatusNotFound)
	r.get(provider, widget).want(http.StatusNotFound)
	list := r.get(provider, schema.CRDListPath).want(http.StatusOK, `"resourceVersion":"7"`, `"size"`).body
	if strings.Index(list, `"uid":"live"`) < strings.Index(list, `"size"`) {
		t.Errorf("the live CRD does not follow the declared one: %s", list)
	}

	for _, other := range []string{kubectl, helmProvider} {
		for path, document := range live {
			if got := r.get(other, path); got.body != document {
				t.Errorf("%s got %s for %s", other, got.body, path)
			}
		}
		r.get(other, "/apis/example.com/v1").want(http.StatusNotFound)
	}

	r.cluster(documents(map[string]string{"/apis/example.com/v1": `{"resources":[{"name":"widgets"},{"name":"gears"}]}`, "/apis": "<html>"}))
	if got := r.get(provider, "/apis/example.com/v1").want(http.StatusOK, "gears", "blobs"); strings.Count(got.body, `"widgets"`) != 1 {
		t.Errorf("widgets are not listed once: %s", got.body)
	}
	r.get(provider, "/apis").wantRefusal("does not answer like a Kubernetes API server")
}

func TestThePinHoldsAfterTheClusterAppears(t *testing.T) {
	r := onSockets(t, withSnapshot(t))
	before := r.get("Go-http-client/1.1", "/openapi/v2").want(http.StatusOK).body
	const newKind = `"a.NewKind":{"type":"object"},`
	r.cluster(documents(map[string]string{"/openapi/v2": `{"definitions":{` + newKind + `"io.k8s.api.apps.v1.DeploymentSpec":{"properties":{"newField":{}}}}}`}))
	r.get(kubectl, "/version")
	if after := r.get("Go-http-client/1.1", "/openapi/v2").want(http.StatusOK, newKind).body; strings.Replace(after, newKind, "", 1) != before {
		t.Error("the snapshot's definitions have changed")
	}
}

func TestTheBuiltInSchemaAnswersWhileAnAddressNeverHas(t *testing.T) {
	inBubble(t, func(r *rig) {
		s := r.planServer()
		r.point(s.Endpoint)
		r.get(provider, "/apis").want(http.StatusOK, "apps/v1")
		r.get(kubectl, "/apis").wantRefusal("connection refused")
		r.get(provider, configMaps).wantRefusal("connection refused")

		// The plan counted on a cluster to come, so that gets a new cluster's time.
		time.Sleep(time.Minute)
		time.AfterFunc(time.Minute, func() { r.start(s, says("{}")) })
		r.get(provider, configMaps).want(http.StatusOK)
		s.http.Close()
		r.get(provider, "/apis").wantRefusal("connection refused")
	})
}

func TestAWriteIsHeldUntilItsDeclaredKindIsServed(t *testing.T) {
	inBubble(t, func(r *rig) {
		var installed atomic.Bool
		r.cluster(func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			switch {
			case !installed.Load() || strings.HasSuffix(req.URL.Path, "/missing"):
				http.NotFound(w, req)
			case req.Method == http.MethodGet:
				_, _ = io.WriteString(w, `{"resources":[{"name":"widgets"},{"name":"blobs"}]}`)
			default:
				_, _ = io.WriteString(w, "the server got "+string(body))
			}
		})
		r.send(provider, http.MethodPatch, blob+dryRun, `{"a":1}`).want(http.StatusOK, `{"a":1}`).wantAfter(0, 0)
		r.send(provider, http.MethodDelete, widget, "{}").want(http.StatusNotFound).wantAfter(0, 0)
		r.send(kubectl, http.MethodPatch, widget, "{}").want(http.StatusNotFound).wantAfter(0, 0)
		r.send(provider, http.MethodPatch, widget, "{}").wantRefusal("example.com/v1 Widget is declared", "does not install it").wantAfter(118*time.Second, 2*time.Minute)

		time.AfterFunc(time.Minute, func() { installed.Store(true) })
		r.send(provider, http.MethodPatch, widget, "it").want(http.StatusOK, "the server got it").wantAfter(time.Minute, 61*time.Second)
		r.send(provider, http.MethodPatch, blob+dryRun, "it").want(http.StatusOK, "the server got it")
		r.send(provider, http.MethodPatch, widget+"/missing", "{}").want(http.StatusNotFound).wantAfter(0, 0)
	})
}
