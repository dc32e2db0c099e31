package broker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// ledger remembers every login and lease that may still be live. The cache
// cannot: it lets go of those that were replaced or forgotten.
type ledger struct {
	mu sync.Mutex
	// accounts are keyed on their login's data.
	accounts map[string]*account
}

type account struct {
	call  Call
	login sources.Login
	// leases map to their ends.
	leases map[string]time.Time
}

func (b *Broker) remember(call Call, login sources.Login, credential kube.Credential) {
	if _, revocable := call.Target.Source.(sources.Revoker); !revocable || !b.options.Revoking {
		return
	}
	l := &b.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.accounts == nil {
		l.accounts = map[string]*account{}
	}
	a := l.accounts[string(login.Data)]
	if a == nil {
		a = &account{call: call, login: login, leases: map[string]time.Time{}}
		l.accounts[string(login.Data)] = a
	}
	if login.Expires.After(a.login.Expires) {
		a.login = login
	}
	if credential.Lease != "" {
		a.leases[credential.Lease] = credential.Expires
	}
}

func (l *ledger) sweep(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := func(end time.Time) bool { return !end.IsZero() && now.After(end) }
	maps.DeleteFunc(l.accounts, func(_ string, a *account) bool {
		maps.DeleteFunc(a.leases, func(_ string, end time.Time) bool { return ended(end) })
		return ended(a.login.Expires) && len(a.leases) == 0
	})
}

// RevokeAll takes back the logins and leases that this broker obtained. Call
// it after [Broker.Close], when no more are being made.
func (b *Broker) RevokeAll(ctx context.Context) {
	b.ledger.sweep(time.Now())
	var revoking sync.WaitGroup
	b.ledger.mu.Lock() // a fetch that hangs may outlast Close
	for _, a := range b.ledger.accounts {
		req := worker.Step{Kind: worker.Revoke, Login: a.login, Leases: slices.Collect(maps.Keys(a.leases))}
		revoking.Go(func() {
			if _, err := b.run(ctx, a.call, stepKey{}, req); err != nil {
				b.options.Log.Warn("could not revoke", "target", a.call.about.Label, "err", err)
			} else if len(req.Leases) > 0 {
				b.options.Log.Info("revoked", "leases", len(req.Leases))
			}
		})
	}
	b.ledger.mu.Unlock()
	revoking.Wait()
	b.workers.Close()
}
