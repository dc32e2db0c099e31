package agent

import (
	"context"
	"sync"
	"time"
)

// noticeAfter is when a caller is told what it is waiting for.
const noticeAfter = time.Second

// waitContext starts a call's two timers, its timeout and its notice, when the
// call first has to wait. A cached call never does.
type waitContext struct {
	context.Context
	// timeout is zero while a person is being asked.
	timeout time.Duration
	notice  func()

	once    sync.Once
	started context.Context
	stop    func()
}

func (w *waitContext) start() context.Context {
	w.once.Do(func() {
		timer, cancel := time.AfterFunc(noticeAfter, w.notice), func() {}
		if w.started = w.Context; w.timeout > 0 {
			w.started, cancel = context.WithTimeout(w.Context, w.timeout)
		}
		w.stop = func() {
			timer.Stop()
			cancel()
		}
	})
	return w.started
}

func (w *waitContext) Done() <-chan struct{}       { return w.start().Done() }
func (w *waitContext) Err() error                  { return w.start().Err() }
func (w *waitContext) Deadline() (time.Time, bool) { return w.start().Deadline() }

func (w *waitContext) release() {
	w.once.Do(func() { w.started, w.stop = w.Context, func() {} })
	w.stop()
}
