package gateway

import (
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/kube"
)

const (
	// startupWait is for a cluster that appeared or moved during the run, and
	// outageWait for any other that does not answer.
	startupWait = 2 * time.Minute
	outageWait  = 20 * time.Second
	// quietGap without a try makes the next failure the start of a new wait.
	quietGap = 10 * time.Second
)

// availability tracks whether the cluster answers. All requests share its one
// wait, so that a plan of a hundred resources does not wait a hundred times.
type availability struct {
	mu       sync.Mutex
	endpoint kube.Endpoint
	// expected says that the cluster is new and has not answered yet.
	expected bool
	answered bool
	// appeared is when an expected cluster first answered.
	appeared time.Time
	// since and last bound the present run of failures.
	since, last time.Time
	wait        time.Duration
	announced   bool
}

func (a *availability) absent() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expected, a.answered, a.since = true, false, time.Time{}
}

// mayBeStarting notes where the cluster is, and reports whether it may be starting.
func (a *availability) mayBeStarting(endpoint kube.Endpoint) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.endpoint.Server != "" && !a.endpoint.SameCluster(endpoint) {
		a.expected, a.answered, a.since = true, false, time.Time{}
	}
	a.endpoint = endpoint
	return a.expected || !a.since.IsZero()
}

func (a *availability) succeeded() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.expected {
		a.appeared = time.Now()
	}
	a.expected, a.answered, a.since = false, true, time.Time{}
}

func (a *availability) appearedWithin(d time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return time.Since(a.appeared) < d
}

// presumeAbsent reports whether the address has never answered. If so, a plan
// will count on a cluster to come, and the next wait is that for a new one.
func (a *availability) presumeAbsent() bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.expected = a.expected || !a.answered
	return !a.answered
}

// failed notes a try that began then. It returns the end of the wait, and once
// in each wait, when that has become noticeable, says to announce it.
func (a *availability) failed(began time.Time) (until time.Time, announce bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.since.IsZero() || began.Sub(a.last) > quietGap {
		a.since, a.wait, a.announced = began, outageWait, false
		if a.expected {
			a.wait = startupWait
		}
	}
	a.last = time.Now()
	announce = !a.announced && a.last.Sub(a.since) > 3*time.Second
	a.announced = a.announced || announce
	return a.since.Add(a.wait), announce
}
