package gateway

import (
	"context"
	"net/http"
	"time"
)

const (
	firstPause = 50 * time.Millisecond
	maxPause   = time.Second
)

// retries spaces out the tries of one request.
type retries struct {
	ctx   context.Context
	next  time.Duration
	until time.Time
}

// newRetries ends within the limit, and a little before the timeout that
// client-go states in the query, so that the client hears why it got no answer.
func newRetries(req *http.Request, limit time.Duration) *retries {
	if timeout, err := time.ParseDuration(req.URL.Query().Get("timeout")); err == nil && timeout > 0 {
		limit = min(limit, timeout/10*9)
	}
	return &retries{ctx: req.Context(), next: firstPause, until: time.Now().Add(limit)}
}

// pause reports whether there is time for another try.
func (r *retries) pause() bool {
	pause := r.next
	r.next = min(2*pause, maxPause)
	return time.Until(r.until) >= pause && sleep(r.ctx, pause)
}

func isTransient(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests
}

// sleep reports whether the time passed before the context ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
