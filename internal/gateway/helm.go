package gateway

import (
	"net/http"
	"strings"
	"sync/atomic"
)

func fromHelmProvider(req *http.Request) bool {
	return strings.Contains(req.UserAgent(), "terraform-provider-helm")
}

// readsRelease matches the two requests by which the helm provider refreshes one.
func readsRelease(req *http.Request) bool {
	return req.Method == http.MethodGet && fromHelmProvider(req) &&
		(req.URL.Path == "/version" || strings.Contains(req.URL.Query().Get("labelSelector"), "owner=helm"))
}

// readRelease also waits out a server's own errors, as one would cost the release.
func (g *Gateway) readRelease(req *http.Request) (*http.Response, error) {
	retries := newRetries(req, outageWait)
	for {
		resp, err := g.upstream.send(req, 0)
		if err != nil || !isTransient(resp.StatusCode) || !retries.pause() {
			return resp, err
		}
		resp.Body.Close()
	}
}

// releaseWatch notices when the helm provider fails to read a release. It takes
// any such failure to mean that the release is gone, and says nothing, so no
// answer of ours can stop it. The user can, if told before approving the plan.
type releaseWatch struct {
	tell           func(message string)
	warned, unread atomic.Bool
}

func (w *releaseWatch) observe(req *http.Request, status int) {
	switch failed := status >= http.StatusBadRequest; {
	case failed && readsRelease(req):
		w.unread.Store(true)
		if !w.warned.Swap(true) {
			w.tell("warning: the helm provider could not read from the cluster, and takes that to mean that a release is gone; do not approve a plan that creates a release which already exists")
		}
	case !failed && req.Method == http.MethodPost && fromHelmProvider(req): // it has gone on to install one, so the plan is past
		w.unread.Store(false)
	}
}

// ReleasesUnread reports whether the helm provider may have planned, or saved
// its state, as if a release that it could not read were gone.
func (g *Gateway) ReleasesUnread() bool { return g.releases.unread.Load() }
