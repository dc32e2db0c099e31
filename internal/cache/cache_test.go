package cache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

var (
	errOutage = fault.New(fault.Unavailable, "down", "")
	errDenied = fault.New(fault.Refused, "denied", "")
)

// source numbers its fetches, and gives each number as the value.
type source struct {
	life, grace, delay time.Duration
	unrepeatable       bool

	fetches atomic.Int64
	failure atomic.Pointer[fault.Error]
}

func (s *source) request(name byte) Request[int64] {
	return Request[int64]{Key: Key{Name: Name{name}}, Fetch: func(ctx context.Context, _ *int64) (Item[int64], error) {
		n := s.fetches.Add(1)
		select {
		case <-time.After(s.delay):
		case <-ctx.Done():
			return Item[int64]{}, ctx.Err()
		}
		if err := s.failure.Load(); err != nil {
			return Item[int64]{}, err
		}
		item := Item[int64]{Value: n, Expires: time.Now().Add(s.life), Unrepeatable: s.unrepeatable}
		if s.grace > 0 {
			item.Grace = item.Expires.Add(s.grace)
		}
		return item, nil
	}}
}

type harness struct {
	*Cache[int64]
	t *testing.T
}

func inBubble(t *testing.T, test func(c harness)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { //nolint:thelper // it is the test
		c := New[int64]("", slog.New(slog.DiscardHandler))
		defer c.Close()
		test(harness{c, t})
	})
}

// wants checks the value, and that the caller waited no longer than limit.
func (h harness) wants(req Request[int64], value int64, limit time.Duration) {
	h.t.Helper()
	began := time.Now()
	item, err := h.Get(h.t.Context(), req)
	if waited := time.Since(began); err != nil || item.Value != value || waited > limit {
		h.t.Fatalf("got %d, %v after %s; want %d within %s", item.Value, err, waited, value, limit)
	}
}

func (h harness) fails(req Request[int64], want error) {
	h.t.Helper()
	if item, err := h.Get(h.t.Context(), req); !errors.Is(err, want) {
		h.t.Fatalf("got %d, %v; want %v", item.Value, err, want)
	}
}

func (h harness) fetched(s *source, least, most int64) {
	h.t.Helper()
	synctest.Wait()
	if n := s.fetches.Load(); n < least || n > most {
		h.t.Fatalf("%d fetches, want %d to %d", n, least, most)
	}
}

func TestOneFetchOutlivesItsFirstCaller(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: time.Hour, delay: time.Second}
		hurried, cancel := context.WithTimeout(c.t.Context(), time.Millisecond)
		defer cancel()
		if _, err := c.Get(hurried, s.request(1)); !errors.Is(err, context.DeadlineExceeded) {
			c.t.Fatal(err)
		}
		var callers sync.WaitGroup
		for range 100 {
			callers.Go(func() { c.wants(s.request(1), 1, time.Second) })
		}
		callers.Wait()
		c.fetched(s, 1, 1)
	})
}

func TestOnlyWhatIsAskedForAgainIsRefreshedAhead(t *testing.T) {
	inBubble(t, func(c harness) {
		used, unused := &source{life: 10 * time.Minute, delay: time.Second}, &source{life: 10 * time.Minute}
		c.wants(unused.request(2), 1, 0)
		c.wants(used.request(1), 1, time.Second)
		c.wants(used.request(1), 1, 0)
		time.Sleep(6*time.Minute - time.Second)
		c.fetched(used, 1, 1)
		time.Sleep(4*time.Minute + time.Second)
		c.wants(used.request(1), 2, 0)
		time.Sleep(24 * time.Hour)
		c.fetched(used, 3, 3)
		c.fetched(unused, 1, 1)
		if c.Sweep(); len(c.entries) != 0 {
			c.t.Errorf("%d expired entries are still in memory", len(c.entries))
		}
	})
}

func TestAnAttendedFetchNeverRunsAhead(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: 10 * time.Minute}
		req := s.request(1)
		req.NeedsCaller = true
		for range 10 {
			c.wants(req, 1, 0)
			time.Sleep(time.Minute)
		}
		c.fetched(s, 1, 1)
	})
}

func TestAnOutageIsRiddenOutUntilExpiry(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: 10 * time.Minute}
		c.wants(s.request(1), 1, 0)
		s.failure.Store(errOutage)
		for range 600 {
			c.wants(s.request(1), 1, 0)
			time.Sleep(time.Second)
		}
		c.fetched(s, 5, 15)
		c.fails(s.request(1), errOutage)

		s.failure.Store(nil)
		c.wants(s.request(1), s.fetches.Load()+1, maxCallerDelay)
	})
}

func TestCallersWithNothingCannotFloodAFailingSource(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{}
		s.failure.Store(errOutage)
		for began := time.Now(); time.Since(began) < time.Minute; {
			c.fails(s.request(1), errOutage)
		}
		c.fetched(s, 25, 35)
		c.ResetFailures()
		s.life = time.Hour
		s.failure.Store(nil)
		c.wants(s.request(1), s.fetches.Load()+1, 0)
	})
}

func TestGraceAppliesOnlyToAnOutage(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: 5 * time.Minute, grace: time.Hour}
		c.wants(s.request(1), 1, 0)
		time.Sleep(6 * time.Minute)
		c.wants(s.request(1), 2, 0)

		s.failure.Store(errOutage)
		for range 64 {
			time.Sleep(time.Minute)
			c.wants(s.request(1), 2, 0)
		}
		time.Sleep(time.Minute)
		c.fails(s.request(1), errOutage)
	})
}

func TestASourceThatHangsDelaysAStaleValueBriefly(t *testing.T) {
	inBubble(t, func(c harness) {
		s, other := &source{life: time.Minute, grace: time.Hour}, &source{life: time.Minute}
		c.wants(s.request(1), 1, 0)
		time.Sleep(2 * time.Minute)
		s.delay = 30 * time.Second
		c.wants(s.request(1), 1, staleWait)
		c.wants(s.request(1), 1, 0)
		c.wants(other.request(2), 1, 0)
	})
}

func TestARefusedRefreshEndsOnlyTheGrace(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: 10 * time.Minute, grace: time.Hour}
		c.wants(s.request(1), 1, 0)
		c.wants(s.request(1), 1, 0)
		s.failure.Store(errDenied)
		time.Sleep(9 * time.Minute)
		c.wants(s.request(1), 1, 0)
		c.fetched(s, 2, 10)
		time.Sleep(time.Minute)
		c.fails(s.request(1), errDenied)
	})
}

func TestAVerdictEndsTheEntry(t *testing.T) {
	inBubble(t, func(c harness) {
		req := (&source{life: 10 * time.Minute, grace: time.Hour}).request(1)
		c.wants(req, 1, 0)
		req.Fetch = func(context.Context, *int64) (Item[int64], error) { return Item[int64]{}, Ended(errDenied) }
		c.wants(req, 1, 0)
		time.Sleep(8 * time.Minute)
		c.fails(req, errDenied)
	})
}

func TestRepeatedRefusalsArePaced(t *testing.T) {
	for _, refusal := range []*fault.Error{errDenied, fault.New(fault.NotFound, "absent", "")} {
		inBubble(t, func(c harness) {
			s := &source{life: time.Hour}
			s.failure.Store(refusal)
			for began := time.Now(); time.Since(began) < 10*time.Second; time.Sleep(10 * time.Millisecond) {
				c.fails(s.request(1), refusal)
			}
			c.fetched(s, 20, 24)
			s.failure.Store(nil)
			loggedIn := s.request(1)
			loggedIn.Inputs = Name{9}
			c.wants(loggedIn, s.fetches.Load()+1, 0)
		})
	}
}

func TestAnUnrepeatableValueIsFoughtForUntilItsEnd(t *testing.T) {
	for _, trouble := range []error{errOutage, errDenied, ErrAbandoned} {
		inBubble(t, func(c harness) {
			s := &source{life: 59 * time.Minute, grace: time.Minute, unrepeatable: true}
			req, recovery := s.request(1), time.Now().Add(time.Hour-time.Second)
			fetch := req.Fetch
			req.Fetch = func(ctx context.Context, previous *int64) (Item[int64], error) {
				if previous != nil && time.Now().Before(recovery) {
					return Item[int64]{}, trouble
				}
				return fetch(ctx, previous)
			}
			c.wants(req, 1, 0)
			time.Sleep(61 * time.Minute)
			c.fetched(s, 2, 2)
		})
	}
}

func TestANewerValueCanBeAskedFor(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: time.Hour, delay: 5 * time.Second}
		fresh := func(fallBackAfter time.Duration) Request[int64] {
			time.Sleep(time.Minute)
			req := s.request(1)
			req.Since, req.FallBackAfter = time.Now(), fallBackAfter
			return req
		}
		c.wants(s.request(1), 1, 5*time.Second)
		c.wants(fresh(10*time.Second), 2, 5*time.Second)
		s.failure.Store(errOutage)
		c.wants(fresh(10*time.Second), 2, 5*time.Second)
		c.wants(fresh(time.Second), 2, time.Second)
		c.fails(fresh(0), errOutage)
		s.failure.Store(errDenied)
		c.fails(fresh(10*time.Second), errDenied)
		c.wants(s.request(1), 2, 0)
	})
}

func TestDroppingCancelsAFetchThatNobodyWaitsFor(t *testing.T) {
	inBubble(t, func(c harness) {
		var cancelled atomic.Int64
		for name, spendsSecret := range []bool{false, true} {
			hurried, cancel := context.WithTimeout(c.t.Context(), time.Second)
			_, _ = c.Get(hurried, Request[int64]{Key: Key{Name: Name{byte(name)}}, SpendsSecret: spendsSecret, Fetch: func(ctx context.Context, _ *int64) (Item[int64], error) {
				<-ctx.Done()
				cancelled.Add(1)
				return Item[int64]{}, ctx.Err()
			}})
			cancel()
		}
		c.DropAll(false)
		if synctest.Wait(); cancelled.Load() != 1 {
			c.t.Errorf("%d fetches were cancelled, want the one that spends no secret", cancelled.Load())
		}
	})
}

func TestAFinalFailureIsNotRepeatedWithTheSameInputs(t *testing.T) {
	inBubble(t, func(c harness) {
		s, final := &source{life: time.Hour}, &fault.Error{Code: fault.Refused, Final: true}
		s.failure.Store(final)
		for range 15 {
			c.fails(s.request(1), final)
			time.Sleep(time.Minute)
			c.Sweep()
		}
		s.failure.Store(nil)
		corrected := s.request(1)
		corrected.Inputs = Name{9}
		c.wants(corrected, 2, 0)
	})
}

func TestTheWallClockDecidesAfterSleep(t *testing.T) {
	inBubble(t, func(c harness) {
		var slept atomic.Int64
		c.now = func() time.Time { return time.Now().Add(time.Duration(slept.Load())) }
		s := &source{life: 10 * time.Minute}
		c.wants(s.request(1), 1, 0)
		c.wants(s.request(1), 1, 0)
		slept.Store(int64(8 * time.Hour)) // and no timer has moved
		s.life += 8 * time.Hour
		c.wants(s.request(1), 2, 0)
	})
}

func TestAnUnrepeatableValueIsKeptAlive(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: time.Hour, unrepeatable: true}
		c.wants(s.request(1), 1, 0)
		time.Sleep(24 * time.Hour)
		if c.DropAll(false); !c.HoldsUnrepeatable() {
			c.t.Error("it lapsed or was dropped")
		}
		if c.DropAll(true); c.HoldsUnrepeatable() {
			c.t.Error("it was not dropped")
		}
	})
}

func TestARequestCanWaitForADueRenewal(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: time.Hour, delay: time.Second}
		req := s.request(1)
		req.AwaitRefresh = true
		c.wants(req, 1, time.Second)
		time.Sleep(58 * time.Minute)
		c.wants(req, 2, time.Second)
	})
}

func TestRefreshesThatGainNoTimeStop(t *testing.T) {
	inBubble(t, func(c harness) {
		s, end := &source{}, time.Now().Add(time.Hour)
		req := Request[int64]{Fetch: func(context.Context, *int64) (Item[int64], error) {
			s.fetches.Add(1)
			return Item[int64]{Expires: end}, nil
		}}
		for time.Now().Before(end) {
			c.wants(req, 0, 0)
			time.Sleep(time.Second)
		}
		c.fetched(s, 2, 7)
	})
}

func TestWhatIsDroppedInFlightIsNotKept(t *testing.T) {
	inBubble(t, func(c harness) {
		s := &source{life: time.Hour, delay: time.Second}
		time.AfterFunc(time.Millisecond, func() { c.DropAll(false) })
		c.wants(s.request(1), 1, time.Second)
		c.wants(s.request(1), 2, time.Second)
	})
}

func TestTheLeastRecentlyUsedEntryIsEvicted(t *testing.T) {
	inBubble(t, func(c harness) {
		unrepeatable, old, busy, rest := &source{life: time.Hour, unrepeatable: true}, &source{life: time.Hour}, &source{life: time.Hour}, &source{life: time.Hour}
		c.wants(unrepeatable.request(1), 1, 0)
		c.wants(old.request(2), 1, 0)
		for i := range MaxEntries {
			time.Sleep(time.Millisecond)
			c.wants(busy.request(3), 1, 0)
			req := rest.request(4)
			req.Key.Name[1], req.Key.Name[2] = byte(i), byte(i>>8)
			c.wants(req, int64(i+1), 0)
		}
		if len(c.entries) != MaxEntries {
			c.t.Errorf("%d entries", len(c.entries))
		}
		c.wants(unrepeatable.request(1), 1, 0)
		c.wants(old.request(2), 2, 0)
	})
}

func TestRefreshAt(t *testing.T) {
	start := time.Unix(0, 0)
	for jitter, want := range map[float64]time.Duration{0: 60 * time.Second, 0.5: 65 * time.Second, 0.999: 70 * time.Second} {
		if got := refreshAt(start, start.Add(100*time.Second), jitter).Sub(start).Round(time.Second); got != want {
			t.Errorf("jitter %v: %s, want %s", jitter, got, want)
		}
	}
}
