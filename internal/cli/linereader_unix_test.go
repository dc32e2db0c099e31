//go:build unix

package cli

import (
	"context"
	"testing"
	"time"

	"github.com/creack/pty"
)

func TestAWithdrawnQuestionLeavesTheNextLineToOthers(t *testing.T) {
	keyboard, terminal, err := pty.Open()
	if err != nil {
		t.Fatal(err)
	}
	defer keyboard.Close()
	defer terminal.Close()
	brief, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	newLineReader(terminal).next(brief)

	_, _ = keyboard.WriteString("first\nsecond\n")
	if line := newLineReader(terminal).next(t.Context()); line != "first\n" {
		t.Errorf("the next reader got %q", line)
	}
}
