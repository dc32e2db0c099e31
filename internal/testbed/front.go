package testbed

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

// Health is how a [Front] treats requests.
type Health int

// The ways in which a load balancer serves or fails.
const (
	Up         Health = iota
	Down              // the connection is dropped and Vault sees nothing
	BadGateway        // Vault handles the request and its reply becomes a 502
	Stalled           // the request waits until the health changes
)

// Front stands before Vault like a load balancer, and records what passes. It
// also works as an HTTP proxy, whatever host a request names.
type Front struct {
	fakecloud.Interceptor
	Addr string

	mu       sync.Mutex
	health   Health
	requests []VaultRequest
}

// VaultRequest is a request that reached a [Front].
type VaultRequest struct {
	// Path lacks the leading /v1/.
	Path   string
	Header http.Header
}

// NewFront returns a plain HTTP front with counts of its own.
func (v *Vault) NewFront(tb testing.TB) *Front {
	tb.Helper()
	target, err := url.Parse(v.Addr)
	check(tb, err)
	f := &Front{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		health := f.record(r)
		for health == Stalled {
			select {
			case <-time.After(10 * time.Millisecond):
				health = f.present()
			case <-tb.Context().Done():
				health = Down
			}
		}
		if health == Down {
			panic(http.ErrAbortHandler)
		}
		proxy := httputil.NewSingleHostReverseProxy(target)
		proxy.Transport = trusting(v.CA).Transport
		proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
		if health == BadGateway {
			proxy.ModifyResponse = func(*http.Response) error { return errors.New("reply lost") }
		}
		f.Before(proxy).ServeHTTP(w, r)
	}))
	tb.Cleanup(server.Close)
	f.Addr = server.URL
	return f
}

func (f *Front) record(r *http.Request) Health {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.requests = append(f.requests, VaultRequest{strings.TrimPrefix(r.URL.Path, "/v1/"), r.Header.Clone()})
	return f.health
}

func (f *Front) present() Health {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.health
}

// Set changes how later requests are treated.
func (f *Front) Set(health Health) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.health = health
}

// Requests returns all that arrived, in order, whatever the health.
func (f *Front) Requests() []VaultRequest {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.requests)
}

// Count returns how many requests arrived for a path, such as auth/jwt/login.
func (f *Front) Count(path string) int {
	return len(slices.DeleteFunc(f.Requests(), func(r VaultRequest) bool { return r.Path != path }))
}
