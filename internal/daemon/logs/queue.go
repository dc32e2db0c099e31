// Package logs keeps the daemon's logs from holding it up or drowning their
// reader: it queues lines for a destination that may block or fail, follows a
// file that is rotated, and counts repeated errors.
package logs

import (
	"container/list"
	"context"
	"errors"
	"io"
	"slices"
	"sync"
	"time"
)

const (
	// maxQueued bounds the bytes that wait for one destination.
	maxQueued  = 4 << 20
	retryPause = 250 * time.Millisecond
)

var errBlocked = errors.New("its reader takes nothing")

// Queue writes lines in order. A caller waits for its line only while the
// destination keeps up. Once a write has failed or outlasted the caller's
// timeout, the queue is behind: lines wait in memory, and nobody waits for
// them, until all have been written. Those that do not fit are lost.
type Queue struct {
	out     io.Writer
	timeout time.Duration
	changed func(behind error)

	mu     sync.Mutex
	lines  list.List
	size   int
	lost   uint64
	behind error
	// fellBehind is closed when behind is set.
	fellBehind chan struct{}
	// drained is nil unless a goroutine is writing, which closes it.
	drained chan struct{}
	// After Close, a destination that fails gets one more try.
	closed, lastTryMade bool
}

type line struct {
	text    []byte
	written chan struct{}
	place   *list.Element
	writing bool
}

// NewQueue returns a queue, to be closed after use. changed hears when it falls
// behind, and nil when it has caught up.
func NewQueue(out io.Writer, timeout time.Duration, changed func(behind error)) *Queue {
	return &Queue{out: out, timeout: timeout, changed: changed, fellBehind: make(chan struct{})}
}

// Write queues one line, and never fails.
func (q *Queue) Write(text []byte) (int, error) {
	_ = q.await(q.add(text))
	return len(text), nil
}

// Post is [Queue.Write] for a caller that cannot wait at all.
func (q *Queue) Post(text []byte) { q.add(text) }

// Commit returns nil once the line is written. Otherwise it takes the line
// back, unless the destination is blocked on that very line.
func (q *Queue) Commit(text []byte) error {
	l := q.add(text)
	err := q.await(l)
	if err != nil && l != nil {
		q.mu.Lock()
		defer q.mu.Unlock()
		if !l.writing {
			q.remove(l)
		}
	}
	return err
}

// Behind returns why lines are waiting, or nil.
func (q *Queue) Behind() error {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.behind
}

// Lost counts the lines that did not fit.
func (q *Queue) Lost() uint64 {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lost
}

// Close writes what it can before ctx ends, and returns how many lines are left.
func (q *Queue) Close(ctx context.Context) (unwritten int) {
	q.mu.Lock()
	q.closed = true
	drained := q.drained
	q.mu.Unlock()
	if drained != nil {
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.lines.Len()
}

// add returns nil if the line does not fit.
func (q *Queue) add(text []byte) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.size+len(text) > maxQueued {
		q.lost++
		return nil
	}
	l := &line{text: slices.Clone(text), written: make(chan struct{})}
	l.place, q.size = q.lines.PushBack(l), q.size+len(text)
	if q.drained == nil {
		q.drained = make(chan struct{})
		go q.drain()
	}
	return l
}

// remove needs mu.
func (q *Queue) remove(l *line) {
	if l.place != nil {
		q.lines.Remove(l.place)
		l.place, q.size = nil, q.size-len(l.text)
	}
}

func (q *Queue) await(l *line) error {
	if l == nil {
		return q.fallBehind(errBlocked, nil)
	}
	q.mu.Lock()
	fellBehind := q.fellBehind
	q.mu.Unlock()
	late := time.NewTimer(q.timeout)
	defer late.Stop()
	select {
	case <-l.written:
		return nil
	case <-fellBehind:
	case <-late.C:
	}
	return q.fallBehind(errBlocked, l)
}

// fallBehind returns the first cause, or nil if the line has been written after all.
func (q *Queue) fallBehind(cause error, l *line) error {
	q.mu.Lock()
	if l != nil && l.place == nil {
		q.mu.Unlock()
		return nil
	}
	isNews := q.behind == nil
	if isNews {
		q.behind = cause
		close(q.fellBehind)
	}
	cause = q.behind
	q.mu.Unlock()
	if isNews {
		q.changed(cause)
	}
	return cause
}

func (q *Queue) drain() {
	// torn says that part of a line was written, so the next must start afresh.
	torn := false
	for l := q.next(false); l != nil; {
		text := l.text
		if torn {
			text = slices.Concat([]byte("\n"), text)
		}
		n, err := q.out.Write(text)
		torn = err != nil && (torn || n > 0)
		if q.wrote(l, err) {
			q.changed(nil)
		}
		if err != nil {
			_ = q.fallBehind(err, nil)
			time.Sleep(retryPause)
		}
		l = q.next(err != nil)
	}
}

// next returns the line to write, or nil once the writing goroutine is to end.
func (q *Queue) next(afterFailure bool) *line {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.lines.Len() == 0 || q.closed && afterFailure && q.lastTryMade {
		close(q.drained)
		q.drained = nil
		return nil
	}
	q.lastTryMade = q.closed
	l := q.lines.Front().Value.(*line)
	l.writing = true
	return l
}

func (q *Queue) wrote(l *line, err error) (caughtUp bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if l.writing = false; err != nil {
		return false
	}
	q.remove(l)
	close(l.written)
	if caughtUp = q.behind != nil && q.lines.Len() == 0; caughtUp {
		q.behind, q.fellBehind = nil, make(chan struct{})
	}
	return caughtUp
}
