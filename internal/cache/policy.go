package cache

import (
	"time"
)

// staleWait is how long a caller that holds a stale value waits for a new one.
const staleWait = 2 * time.Second

// refreshAt falls 60 to 70% of the way through a lifetime. jitter is in [0, 1).
func refreshAt(fetched, expires time.Time, jitter float64) time.Time {
	return fetched.Add(time.Duration(float64(expires.Sub(fetched)) * (0.6 + 0.1*jitter)))
}

// worthRefreshingAgain stops ever quicker refreshes when they gain no time, as
// under a login that cannot be renewed.
func worthRefreshingAgain(oldExpiry, newExpiry, now time.Time) bool {
	return newExpiry.After(oldExpiry) || newExpiry.Sub(now) > time.Minute
}
