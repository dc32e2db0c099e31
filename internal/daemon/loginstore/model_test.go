//go:build unix

package loginstore

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

// model has the refresh token that the daemon would send next, and the one that
// any other process would. They differ only after a failed save.
type model struct{ daemon, disk string }

func TestSequencesAgreeWithAModel(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m, daemon, random := newMachine(t), newStore(), rand.New(rand.NewPCG(seed, 0))
			var want model
			var next string
			forget := func(s *Store) { s.Forget(m.place, func(_, _ Name) bool { return true }) }
			type event struct {
				name string
				// needs is the token without which the event cannot happen.
				needs *string
				apply func()
			}
			events := []event{
				{"log in", &next, func() { m.check(m.logIn(daemon, renewable(next))); want = model{next, next} }},
				{"log in elsewhere", &next, func() { m.check(m.logIn(newStore(), renewable(next))); want = model{next, next} }},
				{"renew", &want.daemon, func() { m.check(m.renew(daemon, renewable(next))); want = model{next, next} }},
				{"renew elsewhere", &want.disk, func() { m.check(m.renew(newStore(), renewable(next))); want = model{next, next} }},
				{"renew with a signal", &want.disk, func() { m.renewWhileSignalled(next); want = model{next, next} }},
				{"outage", &want.daemon, func() { m.lock(daemon).Unlock() }},
				{"fail to save the same token", &want.daemon, func() {
					m.withNoRoom(func() error { return m.renew(daemon, renewable(want.daemon)) })
				}},
				{"fail to save a successor", &want.daemon, func() {
					m.withNoRoom(func() error { return m.renew(daemon, renewable(next)) })
					want = model{daemon: next}
				}},
				{"verdict", &want.daemon, func() {
					lock := m.lock(daemon)
					lock.End()
					lock.Unlock()
					want = model{}
				}},
				{"verdict after a new login", &want.daemon, func() {
					lock := m.lock(daemon)
					m.check(m.logIn(daemon, renewable(next)))
					lock.End()
					lock.Unlock()
					want = model{next, next}
				}},
				{"forget during a renewal", &want.daemon, func() {
					lock := m.lock(daemon)
					forget(daemon)
					_ = lock.Save(m.Context(), renewable(next), Target{})
					lock.Unlock()
					want = model{}
				}},
				{"stop", &next, func() { m.place.EndSessions(); daemon, want.daemon = newStore(), want.disk }},
				{"sweep", &next, func() { daemon.Sweep() }},
				{"forget", &want.daemon, func() { forget(daemon); want = model{} }},
				{"forget elsewhere", &want.disk, func() { forget(newStore()); want = model{} }},
			}
			observer := newStore()
			for step := range 50 {
				next = fmt.Sprint("token ", step)
				e := events[random.IntN(len(events))]
				if *e.needs == "" {
					continue
				}
				t.Log(e.name)
				e.apply()
				m.want(observer, want.disk)
				if m.want(daemon, want.daemon); want.daemon != want.disk && !daemon.HoldsUnsaved() {
					t.Fatal("the daemon would exit with the only copy")
				}
			}
		})
	}
}
