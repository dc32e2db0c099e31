package gateway

import (
	"context"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

func TestAReadOfAReleaseIsWholeOrReported(t *testing.T) {
	opts := withSnapshot(t)
	synctest.Test(t, func(t *testing.T) {
		t.Cleanup(func() { time.Sleep(time.Minute) }) // closing TLS on a pipe waits for a deadline
		unread := make(chan *fault.Error, 10)
		opts.Unread = func(cause *fault.Error) { unread <- cause }
		want := func(phrase string) {
			t.Helper()
			got := ""
			if len(unread) > 0 {
				got = (<-unread).Message
			}
			if !strings.Contains(got, phrase) || phrase == "" && got != "" {
				t.Errorf("reported %q, want %q", got, phrase)
			}
		}
		r := inMemory(t, opts)
		var cuts atomic.Int32
		r.cluster(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Query().Has("stall") {
				<-req.Context().Done()
				return
			}
			w.Header().Set("Content-Length", "5")
			if _, _ = io.WriteString(w, "who"); req.URL.Path != "/version" || cuts.Add(-1) < 0 {
				_, _ = io.WriteString(w, "le")
			}
		})

		cuts.Store(2)
		r.get(helmProvider, "/version").want(http.StatusOK, "whole")
		want("")
		cuts.Store(1000)
		r.get(helmProvider, "/version").want(http.StatusServiceUnavailable)
		want("cut short")

		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if resp, err := r.client.Do(r.request(helmProvider, http.MethodGet, "/version?stall", nil).WithContext(ctx)); err == nil {
			resp.Body.Close()
		}
		time.Sleep(time.Minute)
		want("gave up")
	})
}
