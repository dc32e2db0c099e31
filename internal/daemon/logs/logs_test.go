package logs

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

// sink is a destination that a test can block or fill.
type sink struct {
	mu      sync.Mutex
	text    strings.Builder
	blocked chan struct{}
	// full makes a write take room bytes and fail.
	full bool
	room int
}

func (s *sink) Write(text []byte) (int, error) {
	if s.blocked != nil {
		<-s.blocked
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.full {
		return s.text.Write(text)
	}
	n, _ := s.text.Write(text[:s.room])
	s.room = 0
	return n, syscall.ENOSPC
}

func (s *sink) want(t *testing.T, text string) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.text.String() != text {
		t.Errorf("the log holds %q, want %q", s.text.String(), text)
	}
}

func TestABlockedLogDelaysOneCallerAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out, changes := &sink{blocked: make(chan struct{})}, make(chan error, 9)
		q, began := NewQueue(out, time.Second, func(err error) { changes <- err }), time.Now()
		for _, text := range []string{"1\n", "2\n", "3\n"} {
			_, _ = q.Write([]byte(text))
		}
		if err := q.Commit([]byte("taken back\n")); err == nil || q.Behind() == nil || time.Since(began) != time.Second {
			t.Errorf("after %s: %v", time.Since(began), err)
		}
		close(out.blocked)
		synctest.Wait()
		if err := q.Commit([]byte("4\n")); err != nil || q.Lost() != 0 || len(changes) != 2 || <-changes == nil || <-changes != nil {
			t.Errorf("once it flows: %v, %d lost", err, q.Lost())
		}
		out.want(t, "1\n2\n3\n4\n")
	})
}

func TestAFailingLogIsTriedAgainFromTheStartOfItsLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &sink{full: true, room: 2}
		q, began := NewQueue(out, time.Second, func(error) {}), time.Now()
		_, _ = q.Write([]byte("first\n"))
		if !errors.Is(q.Behind(), syscall.ENOSPC) || time.Since(began) != 0 {
			t.Errorf("after %s: %v", time.Since(began), q.Behind())
		}
		time.Sleep(time.Minute)
		out.mu.Lock()
		out.full = false
		out.mu.Unlock()
		time.Sleep(time.Second)
		if out.want(t, "fi\nfirst\n"); q.Behind() != nil {
			t.Error("it is still behind")
		}
	})
}

func TestAFullQueueCountsItsLossesAndClosesInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &sink{blocked: make(chan struct{})}
		defer close(out.blocked)
		q := NewQueue(out, time.Second, func(error) {})
		for range 7 {
			q.Post(make([]byte, maxQueued/4))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if left := q.Close(ctx); left != 4 || q.Lost() != 3 {
			t.Errorf("%d lines are left and %d lost", left, q.Lost())
		}
	})
}

func TestClosingGivesUpOnALogThatFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		q := NewQueue(&sink{full: true}, time.Second, func(error) {})
		_, _ = q.Write([]byte("line\n"))
		if left := q.Close(t.Context()); left != 1 {
			t.Errorf("%d lines are left", left)
		}
	})
}

func TestARepeatedErrorIsCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		out := &sink{}
		repeats := CountRepeats(slog.NewTextHandler(out, &slog.HandlerOptions{ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey || a.Key == slog.LevelKey || a.Key == "until" {
				return slog.Attr{}
			}
			return a
		}}))
		log := slog.New(repeats)
		for _, port := range []string{"1", "2", "3"} {
			log.Warn("failed", "err", errors.New("a:"+port+"->b"), "until", time.Now())
			log.Info("fine")
			time.Sleep(time.Second)
		}
		log.Warn("failed", "err", "403")
		time.Sleep(3 * repeatWindow)
		log.Warn("failed", "err", "403")
		log.Warn("failed", "err", "403")
		repeats.Flush()
		out.want(t, `msg=failed err=a:1->b
msg=fine
msg=fine
msg=fine
msg=failed err=403
msg=failed err=a:3->b repeated=2
msg=failed err=403
msg=failed err=403 repeated=1
`)
	})
}
