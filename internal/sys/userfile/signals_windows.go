package userfile

import (
	"os"
	"sync"

	"golang.org/x/sys/windows"
)

// Windows cannot send Ctrl-C to one process again. But it asks a process's
// handlers in turn, the newest first, so ours keeps the others waiting.
var console struct {
	install sync.Once

	mu     sync.Mutex
	caught chan<- os.Signal
	// released is nil unless an edit is under way.
	released chan struct{}
}

func holdSignals(caught chan<- os.Signal) {
	console.install.Do(func() {
		_, _, _ = windows.NewLazySystemDLL("kernel32.dll").NewProc("SetConsoleCtrlHandler").Call(windows.NewCallback(awaitEdits), 1)
	})
	console.mu.Lock()
	defer console.mu.Unlock()
	console.caught, console.released = caught, make(chan struct{})
}

func awaitEdits(uintptr) (handled uintptr) {
	console.mu.Lock()
	released := console.released
	if released != nil && len(console.caught) == 0 {
		console.caught <- os.Interrupt
	}
	console.mu.Unlock()
	if released != nil {
		<-released
	}
	return 0
}

func stopHolding(chan<- os.Signal) {
	console.mu.Lock()
	defer console.mu.Unlock()
	if console.released != nil {
		close(console.released)
		console.released = nil
	}
}

// raise has nothing to do: the event is on its way to the next handler.
func raise(os.Signal) {}
