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

// question is a request about the schema.
type question struct {
	// ahead answers from the pin alone. It returns nil if it cannot.
	ahead func() ([]byte, error)
	// amend, if set, changes the live answer, which is nil for a 404.
	amend func(live []byte) ([]byte, error)
	// planning says that it is the kubernetes provider that asks.
	planning bool
}

func (g *Gateway) route(req *http.Request) (*http.Response, error) {
	if q, ok := g.questionIn(req); ok {
		return g.answer(req, q)
	}
	if err := keepBody(req); err != nil {
		return nil, err
	}
	if kind, ok := g.declaredWrite(req); ok {
		return g.writeDeclared(req, kind)
	}
	if readsRelease(req) {
		return g.readRelease(req)
	}
	return g.upstream.send(req, 0)
}

// questionIn shows declared CRDs to the kubernetes provider alone. Anyone else,
// such as a chart that tests .Capabilities, would take them for installed.
func (g *Gateway) questionIn(req *http.Request) (q question, ok bool) {
	if req.Method != http.MethodGet || req.Body != nil {
		return q, false
	}
	q.planning = fromKubernetesProvider(req)
	declares := q.planning && len(g.crds) > 0
	discovery, isDiscovery := schema.ParseDiscovery(req.URL.Path)
	switch {
	case isDiscovery:
		var kinds []schema.Kind
		if declares {
			kinds = g.declared
			q.amend = func(live []byte) ([]byte, error) { return discovery.With(live, kinds) }
		}
		q.ahead = func() ([]byte, error) {
			pinned, err := g.pin.Discovery(discovery)
			if err != nil {
				return nil, err
			}
			return discovery.With(pinned, kinds)
		}
	case req.URL.Path == schema.CRDListPath && q.planning && listsEverything(req):
		q.ahead = func() ([]byte, error) { return g.crds.List(nil) }
		if declares {
			q.amend = g.crds.List
		}
	case req.URL.Path == "/openapi/v2" && g.pin != nil && !strings.Contains(req.Header.Get("Accept"), "protobuf"):
		// The provider sends this one under Go's default user agent, but is
		// alone in asking for JSON.
		q.planning, q.amend = true, g.pin.OpenAPI
		q.ahead = func() ([]byte, error) { return g.pin.OpenAPI(nil) }
	default:
		return q, false
	}
	return q, true
}

func listsEverything(req *http.Request) bool {
	query := req.URL.Query()
	return query.Get("watch")+query.Get("labelSelector")+query.Get("fieldSelector")+query.Get("continue") == ""
}

func (g *Gateway) answer(req *http.Request, q question) (*http.Response, error) {
	if q.amend != nil {
		// The whole document, in the one form that we can amend.
		req.Header.Set("Accept", "application/json")
		req.Header.Set("Accept-Encoding", "gzip")
		req.Header.Del("If-None-Match")
		req.Header.Del("If-Modified-Since")
	}
	resp, err := g.upstream.send(req, absentPace)
	if err != nil {
		if !g.answersAhead(err, q.planning) {
			return nil, err
		}
		document, aheadErr := q.ahead()
		if document == nil {
			return nil, errors.Join(err, aheadErr)
		}
		return jsonResponse(req, document), nil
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
	document, err := q.amend(live)
	if document == nil && err == nil { // a 404 to which we have nothing to add
		return resp, nil
	}
	resp.Body.Close()
	if err != nil {
		return nil, err
	}
	return jsonResponse(req, document), nil
}

// answersAhead reports whether the pinned schema answers after this failure. It does so
// for a plan also when an address is known but has never answered, as with
// --server, or a kubeconfig that outlived its cluster.
func (g *Gateway) answersAhead(err error, planning bool) bool {
	return g.pin != nil && (fault.IsAbsent(err) || planning && nobodyAnswers(err) && g.upstream.availability.presumeAbsent())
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

func jsonResponse(req *http.Request, document []byte) *http.Response {
	return &http.Response{
		StatusCode: http.StatusOK, Request: req, Body: io.NopCloser(bytes.NewReader(document)), ContentLength: int64(len(document)),
		Header: http.Header{"Content-Type": {"application/json"}, "Cache-Control": {"no-store"}},
	}
}
