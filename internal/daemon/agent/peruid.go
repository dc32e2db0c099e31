package agent

import (
	"fmt"
	"maps"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
)

const (
	// maxUIDsPerTarget keeps a job that commands a range of uids from filling the cache.
	maxUIDsPerTarget = 512
	// uidMemory is how long a uid that holds no credential is remembered.
	uidMemory = time.Minute
)

// sidecarTarget is one of a sidecar's targets.
type sidecarTarget struct {
	memo
	// users are the callers of a per-uid target.
	users map[int]*user
}

// user is a per-uid target as one uid has it.
type user struct {
	memo
	// shared is the plan that its own was made from, if it was.
	shared *broker.Plan
	asked  time.Time
}

// The methods below need sidecar.mu.

// memoFor returns the target as this uid has it, newly identified.
func (s *sidecar) memoFor(t *sidecarTarget, uid int) (*memo, error) {
	if !t.target.Sharing.PerUID {
		s.identify(&t.memo)
		return &t.memo, nil
	}
	u := t.users[uid]
	if u == nil {
		if len(t.users) >= maxUIDsPerTarget && uid != s.uid {
			return nil, fault.New(fault.Refused, fmt.Sprintf("target %q already has the limit of %d uids with a credential of their own", t.label, maxUIDsPerTarget), "try again once some have expired, or shorten the credentials' life")
		}
		own, err := t.target.ForUID(uint32(uid))
		if err != nil {
			return nil, err
		}
		u = &user{memo: memo{resolvedTarget: resolvedTarget{target: own, label: t.label, codec: &codec{}}}}
		t.users[uid] = u
	}
	if u.asked = time.Now(); u.target.Source != t.target.Source {
		s.identify(&u.memo)
		return &u.memo, nil
	}
	// One identity serves all, so a uid that comes after its files have gone has it too.
	if s.identify(&t.memo); t.plan == nil {
		u.plan, u.shared = nil, nil
	} else if t.plan != u.shared {
		u.plan, u.shared = t.plan.For(u.target), t.plan
	}
	u.planErr = t.planErr
	return &u.memo, nil
}

// sweepUsers forgets the uids that hold nothing and have stopped asking.
func (s *sidecar) sweepUsers(t *sidecarTarget) {
	maps.DeleteFunc(t.users, func(_ int, u *user) bool {
		return time.Since(u.asked) > uidMemory && (u.plan == nil || s.broker.FetchState(u.plan).Fetched.IsZero())
	})
}
