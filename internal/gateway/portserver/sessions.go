package portserver

import (
	"crypto/sha256"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// maxSessions is far above the providers of any one machine's runs. Past it, an
// idle session makes room, and its token ends early.
const maxSessions = 2048

// session is one client process's use of one target.
type session struct {
	id  uint64
	key [32]byte
	// ready is closed once the fields up to err are set.
	ready     chan struct{}
	gateway   *gateway.Gateway
	label     string
	exec      execcred.Request
	tokenOnly bool
	// hasPath is --gateway-path.
	hasPath bool
	journal journal
	run     runWatch
	err     error

	distrusted, bypassed, misaddressed sync.Once

	// These need sessions.mu. client is the process that may ask again, if it is client-go.
	client    int
	requests  int
	lastToken time.Time
}

// sessions are keyed on the caller's process, arguments, directory and environment.
type sessions struct {
	mu     sync.Mutex
	byKey  map[[32]byte]*session
	byID   map[uint64]*session
	lastID uint64
	// ending says that the process is about to exit.
	ending bool
}

var errEnding = errors.New("the gateway is ending")

func keyOf(req *ipc.Request) [32]byte {
	same := *req
	same.Timeout, same.Release = 0, ""
	return sha256.Sum256(same.Encode())
}

// get returns the caller's session, which open fills in if it is new. One that
// fails to open is not kept.
func (all *sessions) get(req *ipc.Request, open func(*session) error) (*session, error) {
	key := keyOf(req)
	all.mu.Lock()
	s, known := all.byKey[key]
	switch {
	case all.ending:
		all.mu.Unlock()
		return nil, errEnding
	case !known:
		if all.byKey == nil {
			all.byKey, all.byID = map[[32]byte]*session{}, map[uint64]*session{}
		}
		if len(all.byKey) >= maxSessions {
			all.evict()
		}
		all.lastID++
		if s = (&session{id: all.lastID, key: key, ready: make(chan struct{})}); req.ExecInfo != "" {
			s.client = req.Parent
		}
		all.byKey[key] = s
	}
	s.requests++
	all.mu.Unlock()

	if !known {
		s.err = open(s)
		close(s.ready)
	}
	<-s.ready

	all.mu.Lock()
	defer all.mu.Unlock()
	s.requests--
	if s.err != nil {
		if !known {
			delete(all.byKey, key)
		}
		return nil, s.err
	}
	if all.ending {
		return nil, errEnding
	}
	all.byID[s.id], s.lastToken = s, time.Now()
	return s, nil
}

// enter counts a request of a session until leave is called.
func (all *sessions) enter(id uint64) (s *session, leave func()) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if s = all.byID[id]; s == nil {
		return nil, nil
	}
	s.requests++
	return s, func() {
		all.mu.Lock()
		defer all.mu.Unlock()
		s.requests--
	}
}

// open lists the sessions that have had a token, newest first.
func (all *sessions) open() []*session {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.SortedFunc(maps.Values(all.byID), func(a, b *session) int { return b.lastToken.Compare(a.lastToken) })
}

// sweep ends the sessions that can have no more requests. If that leaves none,
// it takes no new one and reports that the process should end.
func (all *sessions) sweep(started time.Time) (ending bool) {
	var ended []*session
	all.mu.Lock()
	for key, s := range all.byKey {
		if s.requests == 0 && time.Since(s.lastToken) > tokenLife+tokenGrace && !s.clientRuns() {
			delete(all.byKey, key)
			delete(all.byID, s.id)
			ended = append(ended, s)
		}
	}
	all.ending = all.ending || len(all.byKey) == 0 && time.Since(started) > tokenGrace
	ending = all.ending
	all.mu.Unlock()
	for _, s := range ended {
		s.gateway.Close()
	}
	return ending
}

// evict ends the idle session whose token is oldest. That of a provider that still
// runs goes last. It needs mu.
func (all *sessions) evict() {
	idle := slices.DeleteFunc(slices.Collect(maps.Values(all.byID)), func(s *session) bool { return s.requests > 0 })
	if len(idle) == 0 {
		return
	}
	slices.SortFunc(idle, func(a, b *session) int { return a.lastToken.Compare(b.lastToken) })
	s := idle[max(slices.IndexFunc(idle, func(s *session) bool { return !s.clientRuns() }), 0)]
	delete(all.byKey, s.key)
	delete(all.byID, s.id)
	s.gateway.Close()
}

// clientRuns reports whether a process is left that may ask again. It needs sessions.mu.
func (s *session) clientRuns() bool {
	return s.client != 0 && sys.IsRunning(s.client)
}

// inUse reports whether a request is under way, or a provider may send another.
func (all *sessions) inUse() bool {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(all.byKey)), func(s *session) bool { return s.requests > 0 || s.clientRuns() })
}

// refuseNew sends later callers to the next gateway, and returns when the last token expires.
func (all *sessions) refuseNew() (lastExpiry time.Time) {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.ending = true
	for _, s := range all.byID {
		if expiry := s.lastToken.Add(tokenLife); expiry.After(lastExpiry) {
			lastExpiry = expiry
		}
	}
	return lastExpiry
}
