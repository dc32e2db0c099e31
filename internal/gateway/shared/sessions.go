package shared

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/execcred"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/gateway"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// maxSessions is far above the providers of any one machine's runs.
const maxSessions = 1024

// session is one client process's use of one target.
type session struct {
	id uint64
	// ready is closed once the fields up to err are set.
	ready     chan struct{}
	gateway   *gateway.Gateway
	label     string
	exec      execcred.Request
	tokenOnly bool
	journal   journal
	err       error

	distrusted, bypassed sync.Once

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
	same.Timeout = 0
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
	case !known && len(all.byKey) >= maxSessions:
		all.mu.Unlock()
		return nil, fault.New(fault.NoDaemon, fmt.Sprintf("the gateway already has %d clients", maxSessions), "run fewer at once")
	case !known:
		if all.byKey == nil {
			all.byKey, all.byID = map[[32]byte]*session{}, map[uint64]*session{}
		}
		all.lastID++
		if s = (&session{id: all.lastID, ready: make(chan struct{})}); req.ExecInfo != "" {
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
		idle := time.Since(s.lastToken)
		over := idle > tokenLife+tokenGrace && (s.client == 0 || hasExited(s.client))
		if s.requests == 0 && (over || s.client != 0 && idle > tick && hasExited(s.client) && len(all.byKey) > maxSessions/2) {
			delete(all.byKey, key)
			delete(all.byID, s.id)
			ended = append(ended, s)
		}
	}
	all.ending = len(all.byKey) == 0 && time.Since(started) > tokenGrace
	ending = all.ending
	all.mu.Unlock()
	for _, s := range ended {
		s.gateway.Close()
	}
	return ending
}

func hasExited(pid int) bool { return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }
