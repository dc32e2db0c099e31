package daemon

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/logs"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// logTimeout is short, because the daemon logs while it holds its locks.
const logTimeout = 100 * time.Millisecond

// openLog returns the daemon's own log, and what writes its last lines.
func (s *settings) openLog(stderr io.Writer) (log *slog.Logger, closeLog func(), err error) {
	var level slog.Level
	if level.UnmarshalText([]byte(s.logLevel)) != nil {
		return nil, nil, fault.New(fault.Usage, fmt.Sprintf("unknown --log-level %q", suggest.Word(s.logLevel)), "choose debug, info, warn or error")
	}
	queue, options := logs.NewQueue(stderr, logTimeout, func(error) {}), &slog.HandlerOptions{Level: level}
	var repeats *logs.Repeats
	switch s.logFormat {
	case "text":
		repeats = logs.CountRepeats(slog.NewTextHandler(queue, options))
	case "json":
		repeats = logs.CountRepeats(slog.NewJSONHandler(queue, options))
	default:
		return nil, nil, fault.New(fault.Usage, fmt.Sprintf("unknown --log-format %q", suggest.Word(s.logFormat)), "choose text or json")
	}
	return slog.New(repeats), func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
		defer cancel()
		go func() {
			defer cancel()
			repeats.Flush()
			queue.Close(ctx)
		}()
		<-ctx.Done()
	}, nil
}

// openAuditLog returns nil if there is to be none. The file lasts as long as the
// process, since a write to it may never return.
func (s *settings) openAuditLog(stdout io.Writer) (io.Writer, error) {
	switch s.auditLog {
	case "":
		return nil, nil
	case "-":
		return stdout, nil
	}
	file, err := logs.OpenFile(s.auditLog)
	if err != nil {
		return nil, fault.Wrap(fault.Usage, err, "cannot open the audit log", "name a writable file, or - for stdout")
	}
	return file, nil
}
