package cache

import (
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

const (
	// firstBackoff doubles with each failure, up to maxBackoff. A caller with
	// nothing to fall back on waits at most maxCallerDelay for the next try.
	firstBackoff   = 250 * time.Millisecond
	maxBackoff     = time.Minute
	maxCallerDelay = 2 * time.Second
	// After freeRefusals in a row, a source is asked once every refusalPace.
	freeRefusals = 3
	refusalPace  = 500 * time.Millisecond
	// finalHold outlasts the window in which Vault counts failed logins.
	finalHold = 16 * time.Minute
	// failureMemory is how long an entry with no value is kept for its backoff.
	failureMemory = time.Minute
)

// A fetch's error is one of four: [ErrAbandoned], [Ended], an outage or a refusal.

func isOutage(err error) bool {
	return fault.IsOutage(err) && !errors.Is(err, ErrAbandoned) && !isEnded(err)
}

func isRefusal(err error) bool {
	return err != nil && !fault.IsOutage(err) && !isEnded(err)
}

// failure is a run of failed fetches.
type failure struct {
	err   error
	count int
	at    time.Time
	// retryAt is when to try again for a value that is still held.
	retryAt time.Time
	// final says that err is the answer until retryAt.
	final bool
}

// after returns the run with one more failure. jitter is in [0, 1).
func (f failure) after(err error, now time.Time, jitter float64) failure {
	next := failure{err: err, count: f.count + 1, at: now, final: fault.From(err).Final}
	doublings := min(f.count, 16)
	if isRefusal(err) { // which seldom passes in a moment
		doublings += 3
	}
	backoff := min(firstBackoff<<doublings, maxBackoff)
	if next.retryAt = now.Add(time.Duration(float64(backoff) * (0.8 + 0.2*jitter))); next.final {
		next.retryAt = now.Add(finalHold)
	}
	return next
}

// retryBefore makes the tries come ever closer as the end nears.
func (f *failure) retryBefore(end time.Time) {
	if soon := f.at.Add(max(end.Sub(f.at)/4, firstBackoff/2)); soon.Before(f.retryAt) && !f.final {
		f.retryAt = soon
	}
}

// callerDelay spaces out the fetches of callers who have nothing to fall back on. It
// returns how long the next must wait, or else the error to give again.
//
// After an outage or an absence they wait for a real attempt, so that the first
// call after a change succeeds.
func (f failure) callerDelay(now time.Time) (delay time.Duration, again error) {
	untilPaced := min(f.at.Add(refusalPace).Sub(now), refusalPace)
	switch {
	case f.err == nil || errors.Is(f.err, ErrAbandoned):
		return 0, nil
	case f.final && now.Before(f.retryAt):
		return 0, f.err
	case isOutage(f.err):
		return min(f.retryAt.Sub(now), f.at.Add(maxCallerDelay).Sub(now), maxCallerDelay), nil
	case f.count < freeRefusals || untilPaced <= 0:
		return 0, nil
	case fault.IsAbsent(f.err):
		return untilPaced, nil
	}
	return 0, f.err
}
