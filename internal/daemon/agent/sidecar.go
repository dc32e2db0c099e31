package agent

import (
	"fmt"
	"log/slog"
	"slices"
	"sync"

	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// sidecar resolves the named targets of one config file, under the daemon's
// own identity. Nothing that a caller sends decides more than which of them.
type sidecar struct {
	broker *broker.Broker
	log    *slog.Logger
	uid    int
	self   *caller.Caller
	path   string

	rateLimits rateLimits

	mu       sync.Mutex
	resolver target.Resolver
	config   *target.Config
	// trace is that of the latest read, good or bad, and problem its error.
	trace   caller.Trace
	problem *fault.Error
	targets map[string]*sidecarTarget
	// answering has the names of the targets that answer each call.
	answering map[string][]string
}

// load reads the config and takes it only if every target in it is valid.
func (s *sidecar) load() error {
	c := s.self.Fresh()
	config, err := s.resolver.Load(c, target.ConfigPaths(c, s.path))
	s.trace = c.Trace()
	if err != nil || config == s.config {
		return err
	}
	all, err := config.All(c)
	if err != nil {
		return err
	}
	targets, answering := map[string]*sidecarTarget{}, map[string][]string{}
	for _, t := range all {
		targets[t.Name] = s.prepare(t, s.targets[t.Name])
		for _, key := range slices.Compact(slices.Sorted(slices.Values(t.Sharing.Answers))) {
			answering[key] = append(answering[key], t.Name)
		}
	}
	if s.config != nil {
		s.log.Info("config reloaded", "path", config.Path, "targets", len(targets))
	}
	s.config, s.targets, s.answering = config, targets, answering
	return nil
}

// prepare identifies a target at once, since a single-use secret's file may be gone
// by its first call, or by the next edit. old is its predecessor, or nil.
func (s *sidecar) prepare(t *target.Target, old *sidecarTarget) *sidecarTarget {
	taken := &sidecarTarget{memo{resolvedTarget: resolvedTarget{target: t, label: t.Name, codec: &codec{}}}, map[int]*user{}}
	if old != nil && sameSpec(old.target.Spec, t.Spec) && old.plan != nil {
		taken.plan, taken.trace = old.plan.For(t), old.trace
	}
	if s.identify(&taken.memo); old == nil {
		return taken
	}
	for uid := range old.users {
		_, _ = s.memoFor(taken, uid) // its next request hears of any error
	}
	return taken
}

func sameSpec(a, b target.Spec) bool {
	return a.Source == b.Source && slices.EqualFunc(a.Settings, b.Settings, func(x, y target.Setting) bool { return x.Name == y.Name && x.Value == y.Value })
}

// lock takes mu, and reloads the config if it was edited.
func (s *sidecar) lock() {
	s.mu.Lock()
	if s.trace.HoldsFor(s.self.Fresh()) {
		return
	}
	var problem *fault.Error
	if err := s.load(); err != nil {
		if problem = fault.From(err); s.problem == nil || problem.Message != s.problem.Message {
			s.log.Error("the edited config is refused, and the old one stays in force", "err", err, "hint", problem.Hint)
		}
	} else if s.problem != nil {
		s.log.Info("the config is accepted again")
	}
	s.problem = problem
}

// configProblem returns why the file's present text is refused, or nil.
func (s *sidecar) configProblem() *fault.Error {
	defer s.mu.Unlock()
	s.lock()
	return s.problem
}

func (s *sidecar) resolveName(peer ipc.Peer, name string) (*resolvedTarget, error) {
	defer s.mu.Unlock()
	s.lock()
	t := s.targets[name]
	if t == nil {
		return nil, target.UnknownTarget(name, s.namesFor(peer), "the sidecar's config")
	}
	if !s.allows(peer, t.target) {
		return nil, fault.New(fault.Refused, fmt.Sprintf("uid %d may not use target %q", peer.UID, name), fmt.Sprintf("add %d to its allow-uids in the sidecar's config, or one of its groups to allow-gids", peer.UID))
	}
	m, err := s.memoFor(t, peer.UID)
	if err != nil {
		return nil, err
	}
	return new(m.resolvedTarget), nil
}

// identify keeps the last plan only if no more is missing than a single-use
// secret: the login that it made is still good.
func (s *sidecar) identify(m *memo) {
	c := s.self.Fresh()
	if m.plan != nil && m.trace.HoldsFor(c) {
		return
	}
	plan, err := s.broker.Plan(c, m.target)
	if m.plan != nil && sources.IsSpentSecret(err) {
		m.trace = c.Trace()
		return
	}
	if err != nil && (m.planErr == nil || m.planErr.Error() != err.Error()) {
		s.log.Warn("a target has no identity", "target", m.label, "err", err, "hint", fault.From(err).Hint)
	} else if err == nil && m.planErr != nil {
		s.log.Info("a target has its identity again", "target", m.label)
	}
	m.plan, m.planErr, m.trace = plan, err, c.Trace()
}

func (s *sidecar) allows(peer ipc.Peer, t *target.Target) bool {
	return peer.UID == s.uid || t.Sharing.Allows(uint32(peer.UID), peer.GIDs)
}

// namesFor needs mu.
func (s *sidecar) namesFor(peer ipc.Peer) []string {
	return slices.DeleteFunc(slices.Clone(s.config.Names()), func(name string) bool { return !s.allows(peer, s.targets[name].target) })
}

// names returns those of all targets. The slice does not change.
func (s *sidecar) names() []string {
	defer s.mu.Unlock()
	s.lock()
	return s.config.Names()
}

func (s *sidecar) has(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.targets[name] != nil
}

// heldFor returns the targets from which the peer may have a credential.
func (s *sidecar) heldFor(peer ipc.Peer) (held []resolvedTarget) {
	defer s.mu.Unlock()
	s.lock()
	for _, name := range s.namesFor(peer) {
		if t := s.targets[name]; !t.target.Sharing.PerUID || t.users[peer.UID] != nil {
			if m, err := s.memoFor(t, peer.UID); err == nil && m.plan != nil {
				held = append(held, m.resolvedTarget)
			}
		}
	}
	return held
}

// targetPlans are a target's one plan, or one for each of its uids.
type targetPlans struct {
	name  string
	plans []*broker.Plan
	// unidentified says that the sidecar lacks the files or variables for any.
	unidentified bool
}

func (s *sidecar) plans() (all []targetPlans) {
	defer s.mu.Unlock()
	s.lock()
	for name, t := range s.targets {
		s.identify(&t.memo)
		one := targetPlans{name: name, unidentified: t.plan == nil}
		if !t.target.Sharing.PerUID {
			one.plans = []*broker.Plan{t.plan}
		}
		for _, u := range t.users {
			if u.plan != nil {
				one.plans = append(one.plans, u.plan)
			}
		}
		all = append(all, one)
	}
	return all
}

func (s *sidecar) sweep() {
	defer s.mu.Unlock()
	s.lock()
	for _, t := range s.targets {
		s.identify(&t.memo) // so that the log tells of a lost identity before a job finds out
		s.sweepUsers(t)
	}
}
