package gateway

import (
	"cmp"
	"errors"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

// held is the daemon's latest answer. It stands in for a new one in two cases: the
// daemon says that the same identity's source is down, or the daemon is away and
// nothing that decides the identity has changed.
type held struct {
	access api.Access
	link   *link
}

// key is never empty, since a request that has one says that something is held.
func (h *held) key() string { return cmp.Or(h.access.Key, "unknown") }

// usable returns the held answer, unless it has expired or the request reports it rejected.
func (l *locator) usable(ask api.AccessRequest) *held {
	l.mu.Lock()
	defer l.mu.Unlock()
	if h := l.held; h != nil && time.Now().Before(h.access.Credential.Expires) && ask.Rejected != h.link.fingerprint {
		return h
	}
	return nil
}

func (l *locator) forget() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.held = nil
}

// fallBack follows a lookup that gave no new answer. away is nil if the daemon
// itself said to keep the held one.
func (l *locator) fallBack(ask api.AccessRequest, h *held, away error) (*link, error) {
	if away != nil && !l.stillHas(h.access) {
		l.forget()
		return nil, away
	}
	if l.usable(ask) == nil { // it ended while we asked
		return nil, cmp.Or(away, error(fault.New(fault.Unavailable, "the credential has expired, and its source does not answer", "check the source and the network")))
	}
	if isSilence(away) {
		l.noteFrozen(away, h.key())
	}
	return h.link, nil
}

func isSilence(err error) bool {
	_, silent := errors.AsType[plugin.Silence](err)
	return silent
}

func (l *locator) isFrozen() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.frozen
}

// noteFrozen spares later requests the wait, until the daemon answers again.
func (l *locator) noteFrozen(silence error, key string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.frozen {
		return
	}
	l.frozen = true
	go func() {
		l.tell("warning: " + silence.Error() + "; going on with the credential at hand until it expires")
		for ask := (api.AccessRequest{Endpoint: true, Holds: key}); ; {
			_, err := l.access(ask)
			waiting := isSilence(err) && l.usable(ask) != nil
			l.mu.Lock()
			l.frozen = waiting && !l.closed
			waiting = l.frozen
			l.mu.Unlock()
			if !waiting {
				return
			}
		}
	}()
}
