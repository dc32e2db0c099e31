package gateway

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func fromHelmProvider(req *http.Request) bool {
	return strings.Contains(req.UserAgent(), "terraform-provider-helm")
}

// ReadsRelease matches the two requests by which the helm provider refreshes one.
func ReadsRelease(req *http.Request) bool {
	return req.Method == http.MethodGet && fromHelmProvider(req) &&
		(req.URL.Path == "/version" || strings.Contains(req.URL.Query().Get("labelSelector"), "owner=helm"))
}

// readRelease also waits out a server's own errors and a reply that is cut short,
// as either would cost the release.
func (g *Gateway) readRelease(req *http.Request) (*http.Response, error) {
	retries := newRetries(req, outageWait)
	for {
		resp, err := g.upstream.send(req, 0)
		if err != nil || isStream(req) {
			return resp, err
		}
		body, err := io.ReadAll(resp.Body)
		resp.Body.Close()
		if (err != nil || isTransient(resp.StatusCode)) && retries.pause() {
			continue
		}
		if err != nil {
			return nil, fault.Wrap(fault.Unavailable, err, "the cluster's reply was cut short", "try again")
		}
		resp.Body = io.NopCloser(bytes.NewReader(body))
		return resp, nil
	}
}

// releaseWatch notices when the helm provider fails to read a release. It takes
// any such failure to mean that the release is gone, and says nothing, so no
// answer of ours can stop it. The user can, if told before approving the plan.
type releaseWatch struct {
	tell           func(message string)
	report         func(*fault.Error)
	warned, unread atomic.Bool
}

// observe takes the cluster's own answers.
func (w *releaseWatch) observe(req *http.Request, status int) {
	switch failed := status >= http.StatusBadRequest; {
	case failed && ReadsRelease(req):
		code, hint := fault.Unavailable, "try again when the cluster is well"
		if status == http.StatusForbidden {
			code, hint = fault.Refused, "grant this identity that read; `kube-cred doctor` shows who the cluster takes you for"
		}
		w.failed(fault.New(code, fmt.Sprintf("the cluster answered %d %s to GET %s", status, http.StatusText(status), req.URL.EscapedPath()), hint))
	case !failed && req.Method == http.MethodPost && fromHelmProvider(req): // it has gone on to install one, so the plan is past
		w.unread.Store(false)
	}
}

func (w *releaseWatch) failed(cause *fault.Error) {
	w.unread.Store(true)
	if !w.warned.Swap(true) {
		w.tell("warning: the helm provider could not read from the cluster, and takes that to mean that a release is gone; do not approve a plan that creates a release which already exists")
	}
	if w.report != nil {
		w.report(cause)
	}
}

// ReleasesUnread reports whether the helm provider may have planned, or saved
// its state, as if a release that it could not read were gone.
func (g *Gateway) ReleasesUnread() bool { return g.releases.unread.Load() }
