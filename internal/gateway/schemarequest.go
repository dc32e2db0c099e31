package gateway

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
)

const plainJSON = "application/json"

// schemaRequest is a request about the schema.
type schemaRequest struct {
	// fromSnapshot answers from the snapshot alone. It returns nil if it cannot.
	fromSnapshot func() ([]byte, error)
	// amend, if set, changes the live answer, which is nil for a 404.
	amend func(live []byte, aggregated bool) ([]byte, error)
	// aggregated says that the client takes that form of discovery.
	aggregated bool
	// planning says that it is the kubernetes provider that asks.
	planning bool
}

// schemaRequestOf shows declared CRDs to the kubernetes provider alone. Anyone else,
// such as a chart that tests .Capabilities, would take them for installed.
func (g *Gateway) schemaRequestOf(req *http.Request) (q schemaRequest, ok bool) {
	if req.Method != http.MethodGet || req.Body != nil {
		return q, false
	}
	q.planning = fromKubernetesProvider(req)
	discovery, isDiscovery := schema.ParseDiscovery(req.URL.Path)
	switch {
	case isDiscovery:
		return g.discoveryRequest(req, discovery), true
	case req.URL.Path == schema.CRDListPath && q.planning && listsEverything(req):
		g.manifests.typed.Store(true)
		q.fromSnapshot = func() ([]byte, error) { return g.schema.CRDs.List(nil) }
		if len(g.schema.CRDs) > 0 {
			q.amend = func(live []byte, _ bool) ([]byte, error) {
				g.compared.Do(func() { g.warnOfOutdated(live) })
				return g.schema.CRDs.List(live)
			}
		}
	case req.URL.Path == "/openapi/v2" && g.schema.Snapshot != nil && !strings.Contains(req.Header.Get("Accept"), "protobuf"):
		// The provider sends this one under Go's default user agent, but is
		// alone in asking for JSON.
		q.planning, q.amend = true, func(live []byte, _ bool) ([]byte, error) { return g.schema.Snapshot.OpenAPI(live) }
		q.fromSnapshot = func() ([]byte, error) { return g.schema.Snapshot.OpenAPI(nil) }
	default:
		return q, false
	}
	return q, true
}

func (g *Gateway) discoveryRequest(req *http.Request, discovery schema.Discovery) schemaRequest {
	q := schemaRequest{planning: fromKubernetesProvider(req), aggregated: discovery.IsRoot() && schema.IsAggregated(req.Header.Get("Accept"))}
	var kinds []schema.Kind
	with := func(document []byte, aggregated bool) ([]byte, error) {
		if aggregated {
			return discovery.AggregatedWith(document, kinds)
		}
		return discovery.With(document, kinds)
	}
	if q.planning && len(g.schema.Declared) > 0 {
		kinds, q.amend = g.schema.Declared, with
	}
	if q.planning && req.URL.Path == "/api" {
		g.manifests.sawDiscovery()
	}
	q.fromSnapshot = func() ([]byte, error) {
		read := g.schema.Snapshot.Discovery
		if q.aggregated {
			read = g.schema.Snapshot.Aggregated
		}
		document, err := read(discovery)
		if err != nil {
			return nil, err
		}
		return with(document, q.aggregated)
	}
	return q
}

func (g *Gateway) warnOfOutdated(liveList []byte) {
	for _, warning := range g.schema.CRDs.Outdated(liveList) {
		g.upstream.tell(warning)
	}
}

func listsEverything(req *http.Request) bool {
	query := req.URL.Query()
	return query.Get("watch")+query.Get("labelSelector")+query.Get("fieldSelector")+query.Get("continue") == ""
}

func (g *Gateway) answer(req *http.Request, q schemaRequest) (*http.Response, error) {
	if q.amend != nil {
		// The whole document, in a form that we can amend.
		if req.Header.Set("Accept", plainJSON); q.aggregated {
			req.Header.Set("Accept", schema.AggregatedType+","+plainJSON)
		}
		req.Header.Set("Accept-Encoding", "gzip")
		req.Header.Del("If-None-Match")
		req.Header.Del("If-Modified-Since")
	}
	resp, err := g.upstream.send(req, absentPace)
	if err != nil {
		if !g.usesSnapshot(err, q.planning) {
			return nil, err
		}
		document, snapshotErr := q.fromSnapshot()
		if document == nil {
			return nil, errors.Join(err, snapshotErr)
		}
		g.manifests.fromSnapshot.Store(true)
		return jsonResponse(req, document, q.aggregated), nil
	}
	if q.amend == nil || resp.StatusCode != http.StatusOK && resp.StatusCode != http.StatusNotFound {
		return resp, nil
	}
	var live []byte
	if resp.StatusCode == http.StatusOK {
		if live, err = readDocument(resp); err != nil {
			return nil, err
		}
	}
	aggregated := schema.IsAggregated(resp.Header.Get("Content-Type"))
	document, err := q.amend(live, aggregated)
	if document == nil && err == nil { // a 404 to which we have nothing to add
		return resp, nil
	}
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	return jsonResponse(req, document, aggregated), nil
}

// usesSnapshot reports whether the snapshot should answer after this failure: when
// the cluster is absent, or, for a plan, when its address has never answered, as
// with --server or a kubeconfig that outlived its cluster.
func (g *Gateway) usesSnapshot(err error, planning bool) bool {
	return g.schema.Snapshot != nil && (fault.IsAbsent(err) || planning && isUnreachable(err) && g.upstream.availability.presumeAbsent())
}

// readDocument closes the body.
func readDocument(resp *http.Response) (document []byte, err error) {
	defer resp.Body.Close()
	var body io.Reader = resp.Body
	if resp.Header.Get("Content-Encoding") == "gzip" {
		body, err = gzip.NewReader(body)
	}
	if err == nil {
		document, err = io.ReadAll(http.MaxBytesReader(nil, io.NopCloser(body), schema.MaxDocument))
	}
	if err != nil {
		return nil, fault.Wrap(fault.Unavailable, err, "cannot read the cluster's schema", "try again")
	}
	return document, nil
}

func jsonResponse(req *http.Request, document []byte, aggregated bool) *http.Response {
	contentType := plainJSON
	if aggregated {
		contentType = schema.AggregatedType
	}
	return &http.Response{
		StatusCode: http.StatusOK, Request: req, Body: io.NopCloser(bytes.NewReader(document)), ContentLength: int64(len(document)),
		Header: http.Header{"Content-Type": {contentType}, "Cache-Control": {"no-store"}},
	}
}
