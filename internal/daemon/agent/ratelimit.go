package agent

import (
	"fmt"
	"maps"
	"math"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/target"
)

// rateLimits limit the fetches that a job can force on a source.
type rateLimits struct {
	mu       sync.Mutex
	limiters map[rateLimit]*rate.Limiter
}

type rateLimit struct {
	uid       int
	target    string
	perMinute int
	// lookups is set for the limit on endpoint lookups, and unset for that on forgets.
	lookups bool
}

// spend returns zero if the allowance had room, and otherwise when it will.
func (a *rateLimits) spend(key rateLimit) time.Duration {
	a.mu.Lock()
	defer a.mu.Unlock()
	limiter := a.limiters[key]
	if limiter == nil {
		if a.limiters == nil {
			a.limiters = map[rateLimit]*rate.Limiter{}
		}
		limiter = rate.NewLimiter(rate.Limit(key.perMinute)/60, key.perMinute)
		a.limiters[key] = limiter
	}
	if limiter.Allow() {
		return 0
	}
	return time.Duration(max(math.Ceil((1-limiter.Tokens())/float64(limiter.Limit())), 1)) * time.Second
}

// spendForget counts even a forget that finds nothing cached, since that
// abandons a fetch under way and ends the pause after a failure.
func (a *rateLimits) spendForget(uid int, t *target.Target) error {
	limit := t.Sharing.ForgetLimit
	if limit == 0 {
		return fault.New(fault.Refused, fmt.Sprintf("jobs may not forget target %q", t.Name), "use its cached credential, or raise its forget-limit in the sidecar's config")
	}
	if wait := a.spend(rateLimit{uid: uid, target: t.Name, perMinute: limit}); wait > 0 {
		return fault.New(fault.Refused, fmt.Sprintf("uid %d has reached the limit of %d a minute on forgetting target %q", uid, limit, t.Name),
			fmt.Sprintf("use its cached credential, try again in %s, or raise its forget-limit in the sidecar's config", wait))
	}
	return nil
}

// mayLookUp reports whether a job may have an endpoint looked up just for it.
func (a *rateLimits) mayLookUp(uid int, t *target.Target) bool {
	return a.spend(rateLimit{uid: uid, target: t.Name, perMinute: target.DefaultForgetLimit, lookups: true}) == 0
}

// sweep drops the limiters that have refilled.
func (a *rateLimits) sweep() {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.limiters, func(key rateLimit, limiter *rate.Limiter) bool { return limiter.Tokens() >= float64(key.perMinute) })
}
