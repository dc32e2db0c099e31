package remote

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"

	"github.com/hashicorp/go-retryablehttp"
)

// Pauses between tries start at FirstPause and double, unless Retry-After says otherwise.
const (
	FirstPause = 250 * time.Millisecond
	MaxPause   = 4 * time.Second
	retries    = 2
)

// Safety says whether a request may be repeated after it might have been acted on.
type Safety bool

// A request is Once if it can spend a secret or make a lease.
const (
	Repeatable Safety = true
	Once       Safety = false
)

// CheckRetry is a [retryablehttp.CheckRetry]. It gives up at once on a server
// that asks for more time than there is.
func (s Safety) CheckRetry(ctx context.Context, resp *http.Response, err error) (bool, error) {
	switch {
	case ctx.Err() != nil:
		return false, nil //nolint:nilerr // the request's own error says more
	case err != nil:
		lookup, failedLookup := errors.AsType[*net.DNSError](err)
		usual, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err)
		_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
		return usual && !untrusted && (!failedLookup || !lookup.IsNotFound) && (s == Repeatable || Unsent(err)), nil
	}
	deadline, limited := ctx.Deadline()
	inTime := !limited || Pause(0, resp) < time.Until(deadline)
	return inTime && s.Retries(resp.StatusCode), nil
}

// Retries reports whether a request that got the status is worth another try.
func (s Safety) Retries(status int) bool {
	return wasTurnedAway(status) || s == Repeatable && isTransient(status) && status != http.StatusNotImplemented
}

// wasTurnedAway is true of a rate limit, and of a Vault standby that lags.
// Neither has acted on the request.
func wasTurnedAway(status int) bool {
	return status == http.StatusTooManyRequests || status == http.StatusPreconditionFailed
}

// Unsent reports whether a request failed before any of it was sent.
func Unsent(err error) bool {
	failed, ok := errors.AsType[*net.OpError](err)
	return ok && (failed.Op == "dial" || failed.Op == "proxyconnect")
}

// Pause is the wait after a try, counted from 0. resp may be nil.
func Pause(try int, resp *http.Response) time.Duration {
	return retryablehttp.DefaultBackoff(FirstPause, MaxPause, try, resp)
}

// Retrying returns a transport that repeats the client's requests when that is safe.
func Retrying(client *http.Client, safety Safety) http.RoundTripper {
	whole := *client
	whole.Transport = Whole(cmp.Or(client.Transport, http.DefaultTransport))
	return &retryablehttp.RoundTripper{Client: &retryablehttp.Client{
		HTTPClient: &whole, RetryMax: retries, RetryWaitMin: FirstPause, RetryWaitMax: MaxPause,
		CheckRetry: safety.CheckRetry, Backoff: retryablehttp.DefaultBackoff, ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}}
}
