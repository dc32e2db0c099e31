// Package broker joins sources to the cache: it derives each step's key from
// the caller's identity, runs the steps that are missing, and decides how long
// their results last.
package broker

import (
	"log/slog"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/loginstore"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Options configure a [Broker].
type Options struct {
	// CachePath is empty for a cache in memory alone.
	CachePath string
	// Sidecar says that every call is made as the daemon itself.
	Sidecar bool
	// Revoking makes the broker remember what [Broker.RevokeAll] needs.
	Revoking bool
	Log      *slog.Logger
	// Observer may be nil.
	Observer FetchObserver
}

// Broker is safe for concurrent use.
type Broker struct {
	options     Options
	cache       *cache.Cache[result]
	workers     worker.Pool
	helpers     helpers
	savedLogins loginstore.Store
	healer      healer
	ledger      ledger
	outcomes    outcomes
}

// result is what the cache holds, and what its records decode to. One field is set.
type result struct {
	Login      *sources.Login   `json:"login,omitempty"`
	Credential *kube.Credential `json:"credential,omitempty"`
	Endpoint   *kube.Endpoint   `json:"endpoint,omitempty"`
}

// New returns a broker, to be closed after use.
func New(options Options) *Broker {
	return &Broker{options: options, savedLogins: loginstore.Store{Durable: !options.Sidecar && !options.Revoking}, cache: cache.New[result](options.CachePath, options.Log)}
}

// Sweep forgets what has expired. Call it now and then.
func (b *Broker) Sweep() {
	b.cache.Sweep()
	b.savedLogins.Sweep()
	b.helpers.sweep(b.cache)
	b.healer.sweep(time.Now())
	b.ledger.sweep(time.Now())
}

// HoldsUnrepeatableLogin reports whether exiting would cost a person's time or
// a single-use secret.
func (b *Broker) HoldsUnrepeatableLogin() bool {
	return b.cache.HoldsUnrepeatable() || b.savedLogins.HoldsUnsaved()
}

// HoldsLoginOnlyInMemory is [Broker.HoldsUnrepeatableLogin] for those that a
// successor would not find on disk, or could not open.
func (b *Broker) HoldsLoginOnlyInMemory() bool {
	return len(b.savedLogins.Unsaved()) > 0 || b.savedLogins.HoldsOnlyKey() ||
		slices.ContainsFunc(b.cache.UnrepeatableInMemory(), func(name cache.Name) bool { return !b.savedLogins.IsSaved(name) })
}

// UnsavedLogins lists those that took a person, and would end with the process.
func (b *Broker) UnsavedLogins() []loginstore.Unsaved { return b.savedLogins.Unsaved() }

// ReleaseDisk leaves the cache file to a successor.
func (b *Broker) ReleaseDisk() { b.cache.ReleaseDisk() }

// Close ends every fetch and waits for them.
func (b *Broker) Close() {
	b.cache.Close()
	b.workers.Close()
}
