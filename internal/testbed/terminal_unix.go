//go:build unix

package testbed

import (
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/creack/pty"
)

// Terminal is a user's program on a pseudo-terminal of its own.
type Terminal struct {
	PID int

	tb       testing.TB
	cmd      *exec.Cmd
	keyboard *os.File
	drained  chan struct{}

	mu     sync.Mutex
	screen strings.Builder
	// seen is how much of the screen Expect has passed.
	seen int
}

// OnTerminal starts a program, which is killed if it is still running when the
// test ends.
func (u *User) OnTerminal(name string, args ...string) *Terminal {
	u.tb.Helper()
	t := &Terminal{tb: u.tb, cmd: u.Command(name, args...), drained: make(chan struct{})}
	var err error
	t.keyboard, err = pty.StartWithSize(t.cmd, &pty.Winsize{Rows: 50, Cols: 200})
	check(u.tb, err)
	t.PID = t.cmd.Process.Pid
	go func() {
		defer close(t.drained)
		_, _ = io.Copy(screenWriter{t}, t.keyboard)
	}()
	u.tb.Cleanup(func() {
		if t.cmd.ProcessState == nil {
			_ = syscall.Kill(-t.PID, syscall.SIGKILL)
			_ = t.cmd.Wait()
		}
		t.keyboard.Close()
	})
	return t
}

type screenWriter struct{ *Terminal }

func (w screenWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.screen.Write(p)
}

// Screen returns all that the program has shown.
func (t *Terminal) Screen() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.screen.String()
}

// Expect waits for the text to appear after what was last expected.
func (t *Terminal) Expect(text string) {
	t.tb.Helper()
	for deadline := time.Now().Add(maxWait); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if i := strings.Index(t.Screen()[t.seen:], text); i >= 0 {
			t.seen += i + len(text)
			return
		}
	}
	t.tb.Fatalf("the terminal never showed %q:\n%q", text, t.Screen()[t.seen:])
}

// Type presses keys. "\x03" is Ctrl-C.
func (t *Terminal) Type(keys string) {
	t.tb.Helper()
	_, err := t.keyboard.WriteString(keys)
	check(t.tb, err)
}

// Wait returns the exit status, once all the output is on the screen.
func (t *Terminal) Wait() int {
	_ = t.cmd.Wait()
	<-t.drained
	return t.cmd.ProcessState.ExitCode()
}
