package gateway

import (
	"net/http"
	"strings"
	"sync/atomic"
)

// releaseWatch notices when the helm provider fails to read a release. It takes
// any such failure to mean that the release is gone, and says nothing, so no
// answer of ours can stop it. The user can, if told before approving the plan.
type releaseWatch struct {
	tell           func(message string)
	warned, unread atomic.Bool
}

func (w *releaseWatch) observe(req *http.Request, status int) {
	if !strings.Contains(req.UserAgent(), "terraform-provider-helm") {
		return
	}
	readsRelease := req.URL.Path == "/version" || strings.Contains(req.URL.Query().Get("labelSelector"), "owner=helm")
	switch failed := status >= http.StatusBadRequest; {
	case req.Method == http.MethodGet && readsRelease && failed:
		w.unread.Store(true)
		if !w.warned.Swap(true) {
			w.tell("warning: the helm provider could not read from the cluster, and takes that to mean that a release is gone; do not approve a plan that creates a release which already exists")
		}
	case req.Method == http.MethodPost && !failed: // it has gone on to install one, so the plan is past
		w.unread.Store(false)
	}
}

// ReleasesUnread reports whether the helm provider may have planned, or saved
// its state, as if a release that it could not read were gone.
func (g *Gateway) ReleasesUnread() bool { return g.releases.unread.Load() }
