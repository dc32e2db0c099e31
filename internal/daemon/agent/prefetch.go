package agent

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

const (
	// prefetchTick is how often each target is looked at. After a failure the
	// pause doubles, up to maxPrefetchPause.
	prefetchTick     = time.Second
	maxPrefetchPause = 16 * time.Second
)

// prefetcher asks for each of a sidecar's targets as a job would, so that the
// cache refreshes it for good. It asks for a per-uid target as the sidecar's own
// uid, which proves the source and makes the login that all uids share.
type prefetcher struct {
	sidecar  *sidecar
	failures *failures

	mu sync.Mutex
	// warm says whether the latest try at each target gave a credential.
	warm map[string]bool
}

// Prefetch keeps every target's credential at hand until ctx ends, if the
// options ask for that.
func (a *Agent) Prefetch(ctx context.Context) {
	if a.prefetcher != nil {
		a.prefetcher.run(ctx)
	}
}

func (p *prefetcher) run(ctx context.Context) {
	var keepers sync.WaitGroup
	defer keepers.Wait()
	stops := map[string]context.CancelFunc{}
	for ok := true; ok; ok = pause(ctx, prefetchTick) {
		names := p.sidecar.names()
		maps.DeleteFunc(stops, func(name string, stop context.CancelFunc) bool {
			removed := !p.sidecar.has(name)
			if removed {
				stop()
			}
			return removed
		})
		for _, name := range names {
			if stops[name] == nil {
				ctx, stop := context.WithCancel(ctx)
				stops[name] = stop
				keepers.Go(func() { p.keepWarm(ctx, name) })
			}
		}
	}
}

func (p *prefetcher) keepWarm(ctx context.Context, name string) {
	defer p.note(name, false)
	// asked is the credential that the cache knows to be in use.
	var asked time.Time
	for wait := time.Duration(0); pause(ctx, wait); {
		err := p.fetch(ctx, name, &asked)
		if ctx.Err() != nil {
			return
		}
		outcome := request{uid: p.sidecar.uid, label: name, wants: wantsCredential, named: true}
		if p.note(name, err == nil); err == nil {
			p.failures.resolve(outcome)
			wait = prefetchTick
			continue
		}
		p.failures.add(outcome, fault.From(err))
		wait = min(max(2*wait, prefetchTick), maxPrefetchPause)
	}
}

// fetch asks once more for each new credential, since the cache refreshes only
// those that were asked for again.
func (p *prefetcher) fetch(ctx context.Context, name string, asked *time.Time) error {
	s := p.sidecar
	r, err := s.resolveName(ipc.Peer{UID: s.uid}, name)
	if err != nil {
		return err
	} else if r.planErr != nil {
		return r.planErr
	}
	held := s.broker.FetchState(r.plan).Fetched
	if !held.IsZero() && held.Equal(*asked) {
		return nil
	}
	*asked = held
	request, err := r.codec.request("", false)
	if err != nil {
		return err
	}
	// Each step has its own timeout.
	_, err = s.broker.Credential(ctx, broker.Call{Plan: r.plan, Caller: s.self, Exec: request, Timeout: defaultTimeout, Began: time.Now()}, broker.Rejection{})
	return err
}

func (p *prefetcher) note(name string, warm bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.warm[name] = true; !warm {
		delete(p.warm, name)
	}
}

func (p *prefetcher) cold() (cold, all int) {
	names := p.sidecar.names()
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return p.warm[name] })), len(names)
}

// pause reports whether to go on.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
