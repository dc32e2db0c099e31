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

func (p *patience) hasAnswered() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.answered
}

// failed notes a try that began then. It returns the end of the wait, and once
// in each wait, when that has become noticeable, says to announce it.
func (p *patience) failed(began time.Time) (until time.Time, announce bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.since.IsZero() || began.Sub(p.last) > quietGap {
		p.since, p.announced = began, false
	}
	p.last = time.Now()
	announce = !p.announced && p.last.Sub(p.since) > 3*time.Second
	p.announced = p.announced || announce
	if p.expected {
		return p.since.Add(startupWait), announce
	}
	return p.since.Add(outageWait), announce
}
