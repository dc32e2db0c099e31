package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
)

// absentPace spaces out the lookups of an absent cluster, each of which costs a
// request to Vault or a cloud.
const absentPace = time.Second

// locator asks the daemon on every request, so a changed endpoint, CA or
// identity takes effect at once.
type locator struct {
	access       func(req api.AccessRequest, canDoWithout bool) (api.Access, error)
	label        string
	network      *Network
	caller       *caller.Caller
	keepsCluster bool
	// turn is held by the one request that looks for an absent cluster.
	turn chan struct{}

	mu      sync.Mutex
	held    *link
	expires time.Time
	// first is the first cluster that answered.
	first kube.Endpoint
	// absence is the verdict of the lookup that began at looked, if it found nothing.
	absence error
	looked  time.Time
}

// locate reports an absent cluster only on a lookup that began after notBefore.
func (l *locator) locate(ctx context.Context, ask api.AccessRequest, notBefore time.Time) (*link, error) {
	for {
		l.mu.Lock()
		absence, looked := l.absence, l.looked
		l.mu.Unlock()
		switch {
		case absence == nil:
			return l.lookUp(ask)
		case looked.After(notBefore):
			return nil, absence
		case !sleep(ctx, time.Until(looked.Add(absentPace))):
			return nil, absence
		}
		l.turn <- struct{}{}
		l.mu.Lock()
		overtaken := !l.looked.Equal(looked)
		l.mu.Unlock()
		if !overtaken {
			defer func() { <-l.turn }()
			return l.lookUp(ask)
		}
		<-l.turn
	}
}

func (l *locator) lookUp(ask api.AccessRequest) (*link, error) {
	began := time.Now()
	ask.Endpoint = true
	l.mu.Lock()
	fallback := l.held
	if fallback != nil && (!began.Before(l.expires) || ask.Rejected == fallback.fingerprint) {
		fallback = nil
	}
	l.mu.Unlock()

	access, err := l.access(ask, fallback != nil)

	l.mu.Lock()
	defer l.mu.Unlock()
	if !began.Before(l.looked) {
		if l.absence, l.looked = nil, began; fault.IsAbsent(err) {
			l.absence = err
		}
	}
	switch {
	case fault.IsAbsent(err) || fault.Is(err, fault.Refused) && fault.IsAbout(err, fault.Asked): // a verdict on what is held, too
		l.expires = time.Time{}
		return nil, err
	case err != nil && fallback != nil && time.Now().Before(l.expires):
		return fallback, nil
	case err != nil:
		return nil, err
	case l.keepsCluster && l.first.Server != "" && !l.first.SameCluster(access.Endpoint):
		if fallback != nil && !ask.Rediscover {
			return fallback, nil
		}
		return nil, fault.New(fault.Refused, fmt.Sprintf("%s has become another cluster since this process began with the one at %s", l.label, l.first.Server),
			"if it was replaced, apply again to fill it; otherwise check what changed in the config, the profile or the kubeconfig")
	}
	if l.held == nil || !l.held.serves(access) {
		next, err := newLink(access, l.network, l.caller)
		if err != nil {
			return nil, err
		}
		// A new token alone keeps its connections.
		if l.held != nil && (l.held.endpoint != next.endpoint || access.Credential.Certificate != "") {
			l.held.closeIdle()
		}
		l.held = next
	}
	l.expires = access.Credential.Expires
	return l.held, nil
}

func (l *locator) answeredAt(endpoint kube.Endpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first.Server == "" {
		l.first = endpoint
	}
}

func (l *locator) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held != nil {
		l.held.closeIdle()
	}
}
