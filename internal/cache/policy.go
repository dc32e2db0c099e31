package cache

import (
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

const (
	// staleWait is how long a caller that holds a stand-in waits for better.
	staleWait = 2 * time.Second
	// firstBackoff doubles with each failure, up to maxBackoff. A caller with
	// nothing to fall back on waits at most maxCallerDelay for the next try.
	firstBackoff   = 250 * time.Millisecond
	maxBackoff     = time.Minute
	maxCallerDelay = 2 * time.Second
	// finalHold outlasts the window in which Vault counts failed logins.
	finalHold = 16 * time.Minute
	// failureMemory is how long an entry with no value is kept for its backoff.
	failureMemory = time.Minute
)

// refreshAt falls 60 to 70% of the way through a lifetime. jitter is in [0, 1).
func refreshAt(fetched, expires time.Time, jitter float64) time.Time {
	return fetched.Add(time.Duration(float64(expires.Sub(fetched)) * (0.6 + 0.1*jitter)))
}

// worthRefreshingAgain stops ever quicker refreshes when they gain no time, as
// under a login that cannot be renewed.
func worthRefreshingAgain(oldExpiry, newExpiry, now time.Time) bool {
	return newExpiry.After(oldExpiry) || newExpiry.Sub(now) > time.Minute
}

// isOutage tells a failure that says nothing about the cached value from a
// verdict that ends it.
func isOutage(err error) bool {
	if err == nil || errors.Is(err, ErrAbandoned) {
		return false
	}
	code := fault.From(err).Code
	return code == fault.Unavailable || code == fault.Other
}

// after returns the run with one more failure. jitter is in [0, 1).
func (f failure) after(err error, now time.Time, jitter float64) failure {
	next := failure{err: err, count: f.count + 1, at: now, final: fault.From(err).Final}
	switch {
	case next.final:
		next.retryAt = now.Add(finalHold)
	case isOutage(err):
		backoff := min(firstBackoff<<min(f.count, 16), maxBackoff)
		next.retryAt = now.Add(time.Duration(float64(backoff) * (0.8 + 0.2*jitter)))
	}
	return next
}

// callerDelay spaces out the fetches of callers who have nothing to fall back
// on. They wait for a real attempt rather than get an old error, so the first
// call after a recovery succeeds.
func callerDelay(f failure, now time.Time) time.Duration {
	return min(f.retryAt.Sub(now), f.at.Add(maxCallerDelay).Sub(now), maxCallerDelay)
}
