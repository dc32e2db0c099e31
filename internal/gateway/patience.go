package gateway

import (
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/sources"
)

const (
	// startupWait is for a cluster that appeared or moved during the run, and
	// outageWait for any other that does not answer.
	startupWait = 2 * time.Minute
	outageWait  = 20 * time.Second
	// quietGap without a try makes the next failure the start of a new wait.
	quietGap = 10 * time.Second
)

// patience is one wait that all requests share, so that a plan of a hundred
// resources does not wait a hundred times.
type patience struct {
	mu       sync.Mutex
	endpoint sources.Endpoint
	// expected says that the cluster is new and has not answered yet.
	expected bool
	answered bool
	// since and last bound the present run of failures.
	since, last time.Time
	wait        time.Duration
	announced   bool
}

func (p *patience) absent() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expected, p.answered, p.since = true, false, time.Time{}
}

// inDoubt notes where the cluster is, and reports whether it may be starting.
func (p *patience) inDoubt(endpoint sources.Endpoint) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.endpoint.Server != "" && p.endpoint != endpoint {
		p.expected, p.answered, p.since = true, false, time.Time{}
	}
	p.endpoint = endpoint
	return p.expected || !p.since.IsZero()
}

func (p *patience) succeeded() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expected, p.answered, p.since = false, true, time.Time{}
}

// presumeAbsent reports whether the address has never answered. If so, a plan
// will count on a cluster to come, and the next wait is that for a new one.
func (p *patience) presumeAbsent() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.expected = p.expected || !p.answered
	return !p.answered
}

// failed notes a try that began then. It returns the end of the wait, and once
// in each wait, when that has become noticeable, says to announce it.
func (p *patience) failed(began time.Time) (until time.Time, announce bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since.IsZero() || began.Sub(p.last) > quietGap {
		p.since, p.wait, p.announced = began, outageWait, false
		if p.expected {
			p.wait = startupWait
		}
	}
	p.last = time.Now()
	announce = !p.announced && p.last.Sub(p.since) > 3*time.Second
	p.announced = p.announced || announce
	return p.since.Add(p.wait), announce
}
