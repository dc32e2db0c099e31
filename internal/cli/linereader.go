package cli

import (
	"bufio"
	"context"
	"os"
	"time"

	"github.com/kube-cred/kube-cred/internal/sys"
)

// typingPause is how soon a question that is withdrawn lets go of the terminal.
const typingPause = 50 * time.Millisecond

// lineReader reads only when asked, since a later program may want the input.
type lineReader struct {
	file  *os.File
	input *bufio.Reader
	// pending is a read that outlived its prompt.
	pending chan string
}

func newLineReader(file *os.File) *lineReader {
	return &lineReader{file: file, input: bufio.NewReader(file)}
}

// next returns "" at the end of the input, or of ctx.
func (r *lineReader) next(ctx context.Context) string {
	if r.pending == nil {
		if isTerminal(r.file) && r.input.Buffered() == 0 && !r.awaitLine(ctx) {
			return ""
		}
		lines := make(chan string, 1)
		r.pending = lines
		go func() {
			line, _ := r.input.ReadString('\n')
			lines <- line
		}()
	}
	select {
	case line := <-r.pending:
		if r.pending = nil; line == "" && isTerminal(r.file) {
			select { // Ctrl-C ends a console's read before its signal comes
			case <-ctx.Done():
			case <-time.After(typingPause):
			}
		}
		return line
	case <-ctx.Done():
		if isTerminal(r.file) && sys.EndLine(r.file) { // what is half typed answers nothing
			<-r.pending
			r.pending = nil
		}
		return ""
	}
}

// awaitLine waits without reading, as not every read can be called off, and it would take
// the next program's first line.
func (r *lineReader) awaitLine(ctx context.Context) bool {
	for ctx.Err() == nil {
		if sys.HasInput(r.file, typingPause) {
			return true
		}
	}
	return false
}
