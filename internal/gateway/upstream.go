package gateway

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway/schema"
	"github.com/kube-cred/kube-cred/internal/kube/cluster"
	"github.com/kube-cred/kube-cred/internal/remote"
)

// upstream gets a request to the cluster, wherever that is now.
type upstream struct {
	locator      locator
	availability availability
	tell         func(message string)
}

func newUpstream(opts Options) *upstream {
	if opts.Network == nil {
		opts.Network = NewNetwork()
	}
	return &upstream{
		locator: locator{
			label: opts.Label, access: opts.Access, stillHas: opts.StillHas, tell: opts.Tell, network: opts.Network, caller: opts.Caller, keepsCluster: opts.KeepsCluster,
			first: opts.First, answered: opts.Answered, lookingUp: make(chan struct{}, 1),
		},
		availability: availability{expected: opts.Absence != nil}, tell: opts.Tell,
	}
}

// unreachableError is a failure to get a request through to a known address.
type unreachableError struct {
	error
	// final says that the request may have been acted on, or that its body is spent.
	final bool
}

func (u unreachableError) Unwrap() error { return u.error }

// isUnreachable reports whether the error is what a cluster would cause that is
// gone, or not there yet, at a known address.
func isUnreachable(err error) bool {
	silence, silent := errors.AsType[unreachableError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	return silent && !silence.final && !untrusted
}

// worthRetrying tells a passing failure from a lasting one.
func worthRetrying(err error) bool {
	if silence, ok := errors.AsType[unreachableError](err); ok {
		return !silence.final
	}
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.NoDaemon || code == fault.Other
}

// send waits a bounded time for a cluster or a source that does not answer. An
// absence that was seen up to staleness ago is taken to hold.
func (u *upstream) send(req *http.Request, staleness time.Duration) (*http.Response, error) {
	retries := newRetries(req, startupWait)
	var ask api.AccessRequest
	var lastErr error
	for {
		began := time.Now()
		resp, err := u.try(req, ask, began.Add(-staleness), retries)
		switch {
		case err == nil:
			return resp, nil
		case fault.IsAbsent(err):
			u.availability.absent()
			return nil, err
		case req.Context().Err() != nil && lastErr != nil:
			return nil, lastErr
		case req.Context().Err() != nil:
			return nil, req.Context().Err()
		case !worthRetrying(err) || !u.waitOn(err, began, retries):
			return nil, err
		}
		lastErr, ask.Rediscover = err, true
	}
}

// waitOn pauses after a failure, and reports whether there is time to try again.
func (u *upstream) waitOn(failure error, began time.Time, retries *retries) bool {
	until, announce := u.availability.failed(began)
	if time.Now().Add(retries.next).After(until) {
		return false
	}
	if announce {
		u.tell(fmt.Sprintf("%v; trying for up to %s more", failure, time.Until(until).Round(time.Second)))
	}
	return retries.pause()
}

// try sends the request, and after a 401 once more with a new credential.
func (u *upstream) try(req *http.Request, ask api.AccessRequest, notBefore time.Time, retries *retries) (*http.Response, error) {
	l, err := u.locator.locate(req.Context(), ask, notBefore)
	if err != nil {
		return nil, err
	}
	resp, err := u.deliver(l, req, retries)
	for err == nil && u.awaitsAccess(l, req, resp.StatusCode, retries) {
		resp.Body.Close()
		resp, err = u.deliver(l, req, retries)
	}
	if err != nil || resp.StatusCode != http.StatusUnauthorized {
		return resp, err
	}
	// A 401 may also come from another cluster at the old address.
	next, err := u.locator.locate(req.Context(), api.AccessRequest{Rejected: l.fingerprint, Rediscover: true}, notBefore)
	if err != nil {
		resp.Body.Close()
		if !canResend(req) || reachesWorkload(req) {
			err = unreachableError{error: err, final: true}
		}
		return nil, err
	}
	renewed := next.endpoint != l.endpoint || next.fingerprint != l.fingerprint
	if renewed && canResend(req) {
		resp.Body.Close()
		if resp, err = u.deliver(next, req, retries); err != nil || resp.StatusCode != http.StatusUnauthorized {
			return resp, err
		}
	}
	if reachesWorkload(req) { // whose 401 is its own business
		return resp, nil
	}
	resp.Body.Close()
	if renewed && !canResend(req) {
		return nil, fault.New(fault.Refused, "the credential had to be replaced, and the request is too large to send again", "repeat it")
	}
	return nil, fault.New(fault.Refused, "the cluster at "+next.endpoint.Server+" rejects the credential (401)",
		"check that it is for this cluster and that the cluster admits this identity; `kube-cred doctor` shows who it takes you for")
}

func (u *upstream) deliver(l *link, req *http.Request, retries *retries) (*http.Response, error) {
	if u.availability.mayBeStarting(l.endpoint) {
		if err := u.awaitReady(req.Context(), l, retries); err != nil {
			return nil, unreachableError{error: cluster.Unreachable(l.endpoint, err)}
		}
	}
	var written atomic.Bool
	trace := &httptrace.ClientTrace{WroteHeaders: func() { written.Store(true) }}
	send := l.send
	if revalidate := revalidatorOf(req); revalidate != nil {
		send = func(req *http.Request) (*http.Response, error) {
			return u.locator.network.documentOf(l.endpoint, req.URL.Path, u.locator.caller).fetch(revalidate, l, req)
		}
	}
	resp, err := send(req.WithContext(httptrace.WithClientTrace(req.Context(), trace)))
	if err != nil {
		harmless := !written.Load() || req.Method == http.MethodGet && req.Header.Get("Upgrade") == ""
		return nil, unreachableError{error: cluster.Unreachable(l.endpoint, err), final: !harmless || !canResend(req)}
	}
	if answer := cluster.AnswerIn(resp); !answer.Own && wouldMislead(req, resp) {
		resp.Body.Close() // Terraform would forget a resource on an ingress's 404
		return nil, unreachableError{error: answer.Fault("", ""), final: !canResend(req)}
	}
	u.availability.succeeded()
	u.locator.answeredAt(l.endpoint)
	return resp, nil
}

// awaitReady holds a request while the server says that it is starting, since
// it then refuses or misses what it will later allow and find. One that stays
// unready may still work, so the request goes ahead in the end.
func (u *upstream) awaitReady(ctx context.Context, l *link, retries *retries) error {
	for {
		began := time.Now()
		resp, err := l.send(newGet(ctx, "/readyz"))
		if err != nil {
			return err
		}
		resp.Body.Close()
		if !isTransient(resp.StatusCode) || !u.waitOn(errors.New("the cluster at "+l.endpoint.Server+" is not ready"), began, retries) {
			return nil
		}
	}
}

// newGet returns a request of the gateway's own.
func newGet(ctx context.Context, path string) *http.Request {
	header := http.Header{"User-Agent": {"kube-cred"}, "Accept": {"application/json, */*"}}
	return (&http.Request{Method: http.MethodGet, URL: &url.URL{Path: path}, Header: header}).WithContext(ctx)
}

// wouldMislead reports whether a client would conclude something lasting from a
// reply. An API server's own 404 for an unknown group is plain text.
func wouldMislead(req *http.Request, resp *http.Response) bool {
	_, isDiscovery := schema.ParseDiscovery(req.URL.Path)
	if reachesWorkload(req) || isDiscovery && resp.StatusCode == http.StatusNotFound && !remote.IsPage(resp.Header) {
		return false
	}
	return resp.StatusCode == http.StatusUnauthorized || resp.StatusCode == http.StatusForbidden || resp.StatusCode == http.StatusNotFound
}
