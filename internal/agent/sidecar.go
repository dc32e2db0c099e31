package agent

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/kube-cred/kube-cred/internal/broker"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/target"
)

// sidecar resolves the named targets of one config file, under the daemon's
// own identity. Nothing that a caller sends decides more than which name.
type sidecar struct {
	broker *broker.Broker
	log    *slog.Logger
	uid    int
	self   *caller.Caller
	path   string

	mu       sync.Mutex
	resolver target.Resolver
	config   *target.Config
	// trace is that of the latest read, good or bad, and complaint its error.
	trace     caller.Trace
	complaint string
	targets   map[string]*memo
}

// load reads the config and takes it only if every target in it is valid.
func (s *sidecar) load() error {
	c := s.self.Fresh()
	config, err := s.resolver.Load(c, target.ConfigPaths(c, s.path))
	s.trace = c.Trace()
	if err != nil || config == s.config {
		return err
	}
	if len(config.Names()) == 0 {
		return fault.New(fault.Usage, config.Path+" has no targets", "define at least one under `targets:`")
	}
	targets := map[string]*memo{}
	for _, name := range config.Names() {
		t, err := config.Target(c, name, nil)
		if err != nil {
			return err
		}
		targets[name] = &memo{resolved: resolved{target: t, label: name, codec: &codec{}}}
	}
	// Every target is identified now, since a single-use secret's file may be
	// gone by its first call, or by the next edit.
	for name, m := range targets {
		if s.identify(m); m.plan != nil {
			continue
		}
		if old := s.targets[name]; old != nil && old.plan != nil && sameSpec(old.target.Spec, m.target.Spec) {
			m.plan, m.planErr, m.trace = old.plan, nil, old.trace
		}
	}
	if s.config != nil {
		s.log.Info("config reloaded", "path", config.Path, "targets", len(targets))
	}
	s.config, s.targets = config, targets
	return nil
}

func sameSpec(a, b target.Spec) bool {
	return a.Source == b.Source && slices.EqualFunc(a.Settings, b.Settings, func(x, y target.Setting) bool { return x.Name == y.Name && x.Value == y.Value })
}

// reload needs mu.
func (s *sidecar) reload() {
	if s.trace.HoldsFor(s.self.Fresh()) {
		return
	}
	complaint := ""
	if err := s.load(); err != nil {
		if complaint = err.Error(); complaint != s.complaint {
			s.log.Error("the edited config is refused, and the old one stays in force", "err", err, "hint", fault.From(err).Hint)
		}
	}
	s.complaint = complaint
}

func (s *sidecar) resolve(peer ipc.Peer, args []string) (*resolved, error) {
	ref, err := target.ParseRef(args)
	if err != nil {
		return nil, err
	}
	if ref.Name == "" {
		return nil, fault.New(fault.Refused, "a sidecar serves only named targets", "define this one in the sidecar's config, and use `kube-cred get NAME`")
	}
	if len(ref.Settings) > 0 {
		return nil, fault.New(fault.Refused, "a sidecar accepts no added settings", "set them in the sidecar's config")
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reload()
	m := s.targets[ref.Name]
	if m == nil {
		return nil, target.UnknownTarget(ref.Name, s.namesFor(peer), "the sidecar's config")
	}
	if !s.allows(peer, m.target) {
		return nil, fault.New(fault.Refused, fmt.Sprintf("uid %d may not use target %q", peer.UID, ref.Name), fmt.Sprintf("add %d to its allow-uids in the sidecar's config", peer.UID))
	}
	s.identify(m)
	r := m.resolved
	r.ref = ref
	return &r, nil
}

// identify keeps the last good plan if the sidecar's files have gone, as a
// single-use secret's does: the login that it made is still good.
func (s *sidecar) identify(m *memo) {
	c := s.self.Fresh()
	if m.plan != nil && m.trace.HoldsFor(c) {
		return
	}
	if plan, err := s.broker.Plan(c, m.target); err == nil || m.plan == nil {
		m.plan, m.planErr, m.trace = plan, err, c.Trace()
	}
}

func (s *sidecar) allows(peer ipc.Peer, t *target.Target) bool {
	return peer.UID == s.uid || t.Sharing.Allows(uint32(peer.UID), peer.GIDs)
}

// namesFor needs mu.
func (s *sidecar) namesFor(peer ipc.Peer) []string {
	return slices.DeleteFunc(slices.Clone(s.config.Names()), func(name string) bool { return !s.allows(peer, s.targets[name].target) })
}

// plansFor returns the plans of the targets that the peer may fetch.
func (s *sidecar) plansFor(peer ipc.Peer) (plans []*broker.Plan) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reload()
	for _, name := range s.namesFor(peer) {
		if s.identify(s.targets[name]); s.targets[name].plan != nil {
			plans = append(plans, s.targets[name].plan)
		}
	}
	return plans
}
