package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// absentPace spaces out the lookups of an absent cluster, each of which costs a
// request to Vault or a cloud.
const absentPace = time.Second

// locator asks the daemon on every request, so a changed endpoint, CA or
// identity takes effect at once.
type locator struct {
	access       func(api.AccessRequest) (api.Access, error)
	stillHas     func(api.Access) bool
	tell         func(message string)
	label        string
	network      *Network
	caller       *caller.Caller
	keepsCluster bool
	answered     func(kube.Endpoint)
	// lookingUp is held by the one request that looks for an absent cluster.
	lookingUp chan struct{}

	mu   sync.Mutex
	link *link
	// held is nil once the daemon has given any reason not to use it.
	held *held
	// frozen says that the daemon does not answer, and that a goroutine waits for it to.
	frozen, closed bool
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
		l.lookingUp <- struct{}{}
		l.mu.Lock()
		overtaken := !l.looked.Equal(looked)
		l.mu.Unlock()
		if !overtaken {
			defer func() { <-l.lookingUp }()
			return l.lookUp(ask)
		}
		<-l.lookingUp
	}
}

func (l *locator) lookUp(ask api.AccessRequest) (*link, error) {
	began, fallback := time.Now(), l.usable(ask)
	if ask.Endpoint = true; fallback != nil {
		if l.isFrozen() && l.stillHas(fallback.access) {
			return fallback.link, nil
		}
		ask.Holds = fallback.key()
	}
	access, err := l.access(ask)
	if fallback != nil && (access.KeepHeld || fault.Is(err, fault.NoDaemon)) {
		return l.fallBack(ask, fallback, err)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !began.Before(l.looked) {
		if l.absence, l.looked = nil, began; fault.IsAbsent(err) {
			l.absence = err
		}
	}
	if l.held = nil; err != nil {
		return nil, err
	}
	if l.keepsCluster && l.first.Server != "" && !l.first.SameCluster(access.Endpoint) {
		return nil, fault.New(fault.Refused, fmt.Sprintf("%s has become another cluster since this process began with the one at %s", l.label, l.first.Server),
			"if it was replaced, apply again to fill it; otherwise check what changed in the config, the profile or the kubeconfig")
	}
	if l.link == nil || !l.link.serves(access) {
		next, err := newLink(access, l.network, l.caller)
		if err != nil {
			return nil, err
		}
		// A new token alone keeps its connections.
		if l.link != nil && (l.link.endpoint != next.endpoint || access.Credential.Certificate != "") {
			l.link.closeIdle()
		}
		l.link = next
	}
	l.held = &held{access, l.link}
	return l.link, nil
}

func (l *locator) answeredAt(endpoint kube.Endpoint) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.first.Server != "" {
		return
	}
	if l.first = endpoint; l.answered != nil {
		l.answered(endpoint)
	}
}

func (l *locator) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed = true; l.link != nil {
		l.link.closeIdle()
	}
}
