package portserver

import (
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestABlocksPathNeverReachesTheCluster(t *testing.T) {
	const refused = "refused"
	for _, c := range []struct {
		hasPath   bool
		sent, got string
	}{
		{true, "/cluster/eks-1a2b/api/v1/namespaces/a%2Fb", "/api/v1/namespaces/a%2Fb"},
		{true, "/cluster/api/apis/apps/v1", "/apis/apps/v1"},
		{true, "/cluster/x", "/"},
		{true, "/cluster/x/openapi/v3/apis/apps/v1", "/openapi/v3/apis/apps/v1"},
		{true, "/version", "/version"},
		{true, "/cluster/a/b/api/v1/secrets", refused},
		{true, "/cluster/a%20b/api/v1/secrets", refused},
		{true, "/prod/apis", refused},
		{false, "/cluster/x/api/v1/secrets", refused},
		{false, "/cluster/x/version", refused},
		{false, "/api/v1/namespaces/a/secrets/version", "/api/v1/namespaces/a/secrets/version"},
		{false, "/api/v1/namespaces/a/services/b/proxy/api/v1/query", "/api/v1/namespaces/a/services/b/proxy/api/v1/query"},
	} {
		r := httptest.NewRequest(http.MethodGet, c.sent, nil)
		got := refused
		if new(process).dropPath(r, &session{hasPath: c.hasPath}) == nil {
			got = r.URL.EscapedPath()
		}
		if got != c.got {
			t.Errorf("%s: got %s, want %s", c.sent, got, c.got)
		}
	}
}
