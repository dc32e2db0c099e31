package agent

import (
	"slices"
	"strings"
	"sync"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// maxMemosPerCommand is how many identities one command line is remembered for.
const maxMemosPerCommand = 8

// personal resolves targets under each caller's own identity.
//
// Parsing and identifying take far longer than the rest of a cached call, so
// their outcome is remembered with the trace of every variable and file behind
// it, and reused only while that whole trace holds.
type personal struct {
	broker   *broker.Broker
	resolver target.Resolver

	mu sync.Mutex
	// memos are keyed on the arguments. Their slices are replaced, not changed.
	memos map[string][]*memo
}

type memo struct {
	resolvedTarget
	trace caller.Trace
}

func (p *personal) resolve(c *caller.Caller, args []string) (*resolvedTarget, error) {
	key := strings.Join(args, "\x00")
	p.mu.Lock()
	candidates := p.memos[key]
	p.mu.Unlock()
	for _, m := range candidates {
		if m.trace.HoldsFor(c) {
			return &m.resolvedTarget, nil
		}
	}

	// Cloned, so that a memo does not keep the whole request alive.
	args = slices.Clone(args)
	for i := range args {
		args[i] = strings.Clone(args[i])
	}
	ref, err := target.ParseRef(args)
	if err != nil {
		return nil, err
	}
	t, err := p.resolver.Resolve(c, ref)
	if err != nil {
		return nil, err
	}
	m := &memo{resolvedTarget: resolvedTarget{ref: ref, target: t, label: t.Label(), codec: &codec{}}}
	if m.plan, m.planErr = p.broker.Plan(c, t); m.planErr == nil {
		m.trace = c.Trace()
		p.remember(key, m)
	}
	return &m.resolvedTarget, nil
}

func (p *personal) remember(key string, m *memo) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.memos == nil || len(p.memos) >= cache.MaxEntries {
		p.memos = map[string][]*memo{}
	}
	kept := []*memo{m}
	for _, other := range p.memos[key] {
		if len(kept) < maxMemosPerCommand && !other.trace.SameCaller(m.trace) {
			kept = append(kept, other)
		}
	}
	p.memos[key] = kept
}

// forget lets go of the memos, which hold callers' secrets.
func (p *personal) forget() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.memos = nil
}

// labelOf names a target that could not be resolved. It leaves out the settings.
func labelOf(args []string) string {
	ref, _ := target.ParseRef(args)
	return suggest.Word(ref.Name + ref.Source)
}
