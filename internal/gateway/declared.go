package gateway

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
)

// crdWait is how long a write waits for its declared CRD to be installed.
const crdWait = 2 * time.Minute

// declaredWrite finds the declared kind that the provider creates or changes. A
// read or a deletion needs no CRD: without one, the object is truly not there.
func (g *Gateway) declaredWrite(req *http.Request) (schema.Kind, bool) {
	writes := req.Method == http.MethodPost || req.Method == http.MethodPut || req.Method == http.MethodPatch
	if writes && req.GetBody != nil && fromKubernetesProvider(req) {
		path := parseResourcePath(req.URL.Path)
		for _, kind := range g.schema.Declared {
			if kind.Group == path.group && kind.Version == path.version && kind.Resource.Name == path.resource {
				return kind, true
			}
		}
	}
	return schema.Kind{}, false
}

// writeDeclared holds a write until the cluster serves its kind. The dry run by
// which a schemaless kind is planned cannot wait for that, and is echoed: the
// provider looks only at whether it succeeds.
func (g *Gateway) writeDeclared(req *http.Request, kind schema.Kind) (*http.Response, error) {
	plans := req.Method == http.MethodPatch && req.URL.Query().Get("dryRun") == "All" && kind.Schemaless()
	resp, err := g.upstream.send(req, 0)
	if err != nil && plans && g.usesSnapshot(err, true) {
		return echo(req)
	}
	if err != nil || resp.StatusCode != http.StatusNotFound {
		return resp, err
	}
	resp.Body.Close()
	retries := newRetries(req, crdWait)
	for {
		served, err := g.serves(req.Context(), kind)
		switch {
		case err != nil:
			return nil, err
		case served:
			return g.upstream.send(req, 0)
		case plans:
			return echo(req)
		case !retries.pause():
			return nil, fault.New(fault.Unavailable, fmt.Sprintf("%s %s is declared to the gateway, but the cluster does not serve it", kind.GroupVersion(), kind.Resource.Kind),
				"declaring a CRD does not install it: apply it too, and make this resource depend on that")
		}
	}
}

func (g *Gateway) serves(ctx context.Context, kind schema.Kind) (bool, error) {
	resp, err := g.upstream.send(newGet(ctx, "/apis/"+kind.GroupVersion()), 0) //nolint:bodyclose // readDocument does
	if err != nil {
		return false, err
	}
	live, err := readDocument(resp)
	return kind.ServedBy(live), err
}

func echo(req *http.Request) (*http.Response, error) {
	body, err := req.GetBody()
	if err != nil {
		return nil, err
	}
	object, err := io.ReadAll(body)
	if err != nil {
		return nil, err
	}
	if object, err = yaml.YAMLToJSON(object); err != nil {
		return nil, fault.New(fault.Usage, "the dry run's body is not valid YAML or JSON", "")
	}
	return jsonResponse(req, object, false), nil
}
