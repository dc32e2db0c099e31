package testbed

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// Shared is something costly that the tests of one process share. The first to
// need it starts it, and [Main] stops it.
type Shared[T any] struct {
	Start func(testing.TB) T

	mu    sync.Mutex
	value T
	users map[string]testing.TB
}

// Get returns the value. A test that is run again, as by -count, gets a new
// one, which lacks what its earlier run left.
func (s *Shared[T]) Get(tb testing.TB) T {
	tb.Helper()
	if starting, nested := tb.(processTB); nested { // another's Start, which is no second run
		tb = starting.TB
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier, seen := s.users[tb.Name()]; s.users == nil || seen && earlier != tb {
		s.value = s.Start(processTB{tb})
		s.users = map[string]testing.TB{}
	}
	s.users[tb.Name()] = tb
	return s.value
}

// processTB reports to a test, but keeps what it makes until [Main] ends.
type processTB struct{ testing.TB }

var atExit struct {
	sync.Mutex
	cleanups []func()
}

func (processTB) Cleanup(cleanup func()) {
	atExit.Lock()
	defer atExit.Unlock()
	atExit.cleanups = append(atExit.cleanups, cleanup)
}

func (processTB) Context() context.Context { return context.Background() }

func (p processTB) TempDir() string { return SharedDir(p) }

// Main is the body of TestMain in a package that uses [Bin], [NewUser] or anything [Shared].
func Main(m *testing.M) {
	// Under nohup or a script's &, the programs would inherit these as ignored.
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGHUP} {
		if signal.Ignored(s) {
			signal.Notify(make(chan os.Signal, 1), s)
		}
	}
	code := m.Run()
	for _, cleanup := range slices.Backward(atExit.cleanups) {
		cleanup()
	}
	os.Exit(code)
}

// takeTurn makes the tests of all packages wait for what the machine has only one of.
func takeTurn(tb testing.TB, name string) {
	tb.Helper()
	lock, err := os.OpenFile(filepath.Join(os.TempDir(), "kube-cred-test-"+name+".lock"), os.O_RDONLY|os.O_CREATE, 0o644)
	check(tb, err)
	tb.Cleanup(func() { lock.Close() })
	check(tb, lockFile(lock))
}
