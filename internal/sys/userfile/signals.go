package userfile

import (
	"errors"
	"os"
	"sync"
	"time"
)

// ErrEnding says that the process is about to end, and starts no more edits.
var ErrEnding = errors.New("the process is ending")

// edits counts those under way, and keeps the process alive for them.
type edits struct {
	mu    sync.Mutex
	count int
	// caught holds the first signal that came while count was above zero.
	caught chan os.Signal
	// leftToCaller says that signals are not ours to catch.
	leftToCaller bool
	// finished is set once the process is ending, and closed with the last edit.
	finished chan struct{}
}

// process is a global because signals are.
var process = &edits{caught: make(chan os.Signal, 1)}

// LeaveSignalsToCaller is for a process that handles SIGINT and SIGTERM itself,
// and would otherwise get a second one after an edit. It must call finish before
// it exits, which waits for the edits under way and refuses new ones.
func LeaveSignalsToCaller() (finish func()) {
	process.mu.Lock()
	defer process.mu.Unlock()
	process.leftToCaller = true
	return process.finish
}

func (e *edits) begin() (done func(), err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.finished != nil || len(e.caught) > 0 {
		return nil, ErrEnding
	}
	if e.count++; e.count == 1 && !e.leftToCaller {
		holdSignals(e.caught)
	}
	return e.end, nil
}

func (e *edits) end() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.count--; e.count > 0 {
		return
	}
	if e.finished != nil {
		close(e.finished)
	}
	stopHolding(e.caught)
	select {
	case caught := <-e.caught:
		raise(caught)
		time.Sleep(time.Second) // another thread may be the one to take it
	default:
	}
}

func (e *edits) finish() {
	e.mu.Lock()
	if e.finished == nil {
		if e.finished = make(chan struct{}); e.count == 0 {
			close(e.finished)
		}
	}
	finished := e.finished
	e.mu.Unlock()
	<-finished
}
