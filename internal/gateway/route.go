package gateway

import (
	"net/http"
)

func (g *Gateway) route(req *http.Request) (*http.Response, error) {
	if q, ok := g.schemaRequestOf(req); ok {
		return g.answer(req, q)
	}
	if err := keepBody(req); err != nil {
		return nil, err
	}
	if kind, ok := g.declaredWrite(req); ok {
		return g.writeDeclared(req, kind)
	}
	if ReadsRelease(req) {
		return g.readRelease(req)
	}
	return g.upstream.send(req, 0)
}
