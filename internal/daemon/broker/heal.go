package broker

import (
	"context"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/kube"
)

const (
	// testInterval spaces out tests on a hint, and reportInterval those on a
	// reported 401.
	testInterval   = 10 * time.Second
	reportInterval = time.Second
	testTimeout    = 3500 * time.Millisecond
	// maxReplacementHold is the longest wait between replacements of a
	// credential that the cluster rejects every time.
	maxReplacementHold = 10 * time.Minute
	maxClients         = 1024
)

// Rejection is what suggests that a cluster has rejected the cached credential.
type Rejection struct {
	// ClientProcess is the client-go process behind the call, if there is one. It asks
	// again after a 401, but also for harmless reasons.
	ClientProcess ClientProcess
	// Rejected is the [kube.Credential.Fingerprint] of a credential that got a 401.
	Rejected string
}

// ClientProcess is a process. A reused pid costs only a test.
type ClientProcess struct{ UID, PID int }

// healer remembers, for each cached credential, who has it and how its tests went.
type healer struct {
	mu      sync.Mutex
	records map[cache.Name]*health
}

type health struct {
	// fetched identifies the credential by when it was fetched. askers are the
	// processes that were given it.
	fetched time.Time
	clients map[ClientProcess]struct{}
	asked   time.Time

	// testing is closed when the test under way has been acted on.
	testing      chan struct{}
	tested       time.Time
	testPassed   bool
	replacements int
}

// heal tests a suspect credential at its cluster, drops it on a 401, and
// reports whether there was a test, after which the cache is to be asked again.
func (b *Broker) heal(ctx context.Context, call Call, key cache.Key, item cache.Item[result], rejection Rejection) bool {
	credential := item.Value.Credential
	reported := rejection.Rejected != "" && rejection.Rejected == credential.Fingerprint()
	if !b.healer.isRepeatRequest(key.Name, item.Fetched, rejection) && !reported {
		return false
	}
	finish, other := b.healer.beginTest(key.Name, reported, time.Now())
	if other != nil {
		select {
		case <-other:
		case <-ctx.Done():
		}
		return true
	}
	if finish == nil {
		return false
	}
	verdict := untested
	defer func() { finish(verdict) }()
	endpoint, known := b.knownEndpoint(call, credential)
	if !known {
		return false
	}
	if verdict = b.test(ctx, call, endpoint, *credential); verdict != rejected {
		return true
	}
	b.options.Log.Info("the cluster rejects a cached credential, which will be replaced", "target", call.about.Label)
	if call.issue.offline { // the same login would give the same credential
		b.dropLogins(call.about.Needs, false)
	}
	b.cache.Drop(key, func(held cache.Item[result]) bool { return held.Fetched.After(item.Fetched) })
	return true
}

type verdict int

const (
	untested verdict = iota
	unanswered
	accepted
	rejected
)

func (b *Broker) test(ctx context.Context, call Call, endpoint kube.Endpoint, credential kube.Credential) verdict {
	// Half of the caller's time stays for serving it, whatever the cluster does.
	ctx, cancel := context.WithTimeout(ctx, min(testTimeout, call.Timeout/2))
	defer cancel()
	switch tested, err := b.run(ctx, call, stepKey{}, worker.Step{Kind: worker.Test, Endpoint: endpoint, Credential: credential}); {
	case err != nil:
		b.options.Log.Warn("could not test a credential at its cluster", "target", call.about.Label, "err", err)
		return unanswered
	case tested.Rejected:
		return rejected
	}
	return accepted
}

// isRepeatRequest notes that the client has this credential, and reports whether it
// already did.
func (h *healer) isRepeatRequest(name cache.Name, fetched time.Time, rejection Rejection) bool {
	if rejection.ClientProcess.PID == 0 {
		return false
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	record := h.record(name)
	if !record.fetched.Equal(fetched) || len(record.clients) >= maxClients {
		record.fetched, record.clients = fetched, map[ClientProcess]struct{}{}
	}
	_, again := record.clients[rejection.ClientProcess]
	record.clients[rejection.ClientProcess] = struct{}{}
	return again
}

// beginTest returns a function to call with the verdict if a test is due, or
// else a channel to wait on if one is under way.
func (h *healer) beginTest(name cache.Name, reported bool, now time.Time) (finish func(verdict), other <-chan struct{}) {
	h.mu.Lock()
	defer h.mu.Unlock()
	record := h.record(name)
	if record.testing != nil {
		return nil, record.testing
	}
	since := now.Sub(record.tested)
	if since < testSpacing(reported, record.testPassed, record.replacements) {
		return nil, nil
	}
	if since > 2*maxReplacementHold {
		record.replacements = 0
	}
	record.testing = make(chan struct{})
	return func(v verdict) {
		h.mu.Lock()
		defer h.mu.Unlock()
		close(record.testing)
		record.testing = nil
		if v != untested {
			record.tested, record.testPassed = now, v != rejected
		}
		switch v {
		case accepted:
			record.replacements = 0
		case rejected:
			record.replacements++
		}
	}, nil
}

// testSpacing is the least time between two tests. It doubles while every
// replacement is rejected too, so such a credential causes no flood of leases.
func testSpacing(reported, lastPassed bool, replacements int) time.Duration {
	switch {
	case replacements >= 2:
		return min(testInterval<<min(replacements-2, 10), maxReplacementHold)
	case !reported:
		return testInterval
	case lastPassed:
		return reportInterval
	}
	return 0
}

func (h *healer) record(name cache.Name) *health {
	record := h.records[name]
	if record == nil {
		if h.records == nil || len(h.records) >= 2*cache.MaxEntries {
			h.records = map[cache.Name]*health{}
		}
		record = &health{}
		h.records[name] = record
	}
	record.asked = time.Now()
	return record
}

// sweep forgets the credentials that nobody has asked for in a day.
func (h *healer) sweep(now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, record := range h.records {
		if now.Sub(record.asked) > 24*time.Hour {
			delete(h.records, name)
		}
	}
}
