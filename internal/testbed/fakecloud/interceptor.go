package fakecloud

import (
	"io"
	"net/http"
	"strings"
	"sync/atomic"
)

// Interceptor lets a test answer in a server's place, as a proxy or a bad moment would.
type Interceptor struct {
	answer atomic.Pointer[Interception]
}

// Interception reports whether it has answered the request.
type Interception func(w http.ResponseWriter, r *http.Request) bool

// Intercept applies to later requests. nil lets all pass again.
func (i *Interceptor) Intercept(answer Interception) { i.answer.Store(&answer) }

// Before puts the interceptor before a handler.
func (i *Interceptor) Before(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if answer := i.answer.Load(); answer == nil || *answer == nil || !(*answer)(w, r) {
			next.ServeHTTP(w, r)
		}
	})
}

// Page answers with an ingress's error page.
func Page(status int) Interception {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		_, _ = io.WriteString(w, "<html><body><h1>"+http.StatusText(status)+"</h1></body></html>")
		return true
	}
}

// CutShort answers 200, and hangs up in the middle of the reply.
func CutShort(w http.ResponseWriter, _ *http.Request) bool {
	w.Header().Set("Content-Length", "100")
	w.Header().Set("Metadata-Flavor", "Google") // without which that server is not believed
	_, _ = io.WriteString(w, " ")
	return true
}

// Under limits the interception to the paths that hold the text.
func (i Interception) Under(path string) Interception {
	return func(w http.ResponseWriter, r *http.Request) bool {
		return strings.Contains(r.URL.Path, path) && i(w, r)
	}
}

// Times limits the interception to the first n requests that it is given.
func (i Interception) Times(n int64) Interception {
	var seen atomic.Int64
	return func(w http.ResponseWriter, r *http.Request) bool { return seen.Add(1) <= n && i(w, r) }
}
