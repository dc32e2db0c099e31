package agent

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/logs"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

const (
	// auditTimeout is how long a request waits for its line to be written.
	auditTimeout = time.Second
	maxJobLabel  = 256
)

// auditLog has a line for each request. A nil one records nothing.
type auditLog struct {
	queue    *logs.Queue
	required bool
}

// auditLine is part of the public contract: fields may be added, but not changed.
type auditLine struct {
	Time    time.Time  `json:"time"`
	UID     int        `json:"uid"`
	PID     int        `json:"pid"`
	Op      string     `json:"op"`
	Target  string     `json:"target"`
	Outcome string     `json:"outcome"`
	Code    fault.Code `json:"code"`

	Asked      string  `json:"asked,omitempty"`
	GID        *uint32 `json:"gid,omitempty"`
	ClaimedJob string  `json:"claimedJob,omitempty"`

	Credential string          `json:"credential,omitempty"`
	Identity   string          `json:"identity,omitempty"`
	Expires    time.Time       `json:"expires,omitzero"`
	ValidUntil time.Time       `json:"validUntil,omitzero"`
	Cached     *bool           `json:"cached,omitempty"`
	References kube.References `json:"references,omitempty"`

	Forgotten []string `json:"forgotten,omitempty"`
	LostLines uint64   `json:"lostLines,omitempty"`
}

func newAuditLog(out io.Writer, required bool, log *slog.Logger) *auditLog {
	if out == nil {
		return nil
	}
	l := &auditLog{required: required}
	l.queue = logs.NewQueue(out, auditTimeout, func(behind error) {
		if behind != nil {
			log.Error("cannot write the audit log", "err", behind, "refusing", required)
		} else {
			log.Info("the audit log is being written again", "lost", l.queue.Lost())
		}
	})
	return l
}

// CloseAudit writes the lines that are waiting, until ctx ends.
func (a *Agent) CloseAudit(ctx context.Context) {
	if a.audit == nil {
		return
	}
	if lost := uint64(a.audit.queue.Close(ctx)) + a.audit.queue.Lost(); lost > 0 {
		a.log.Error("the audit log is incomplete", "lost", lost)
	}
}

// demands reports whether a request may be served only once it is recorded. Those
// that inspect or stop the daemon are exempt: an operator needs them when the log
// is broken.
func (l *auditLog) demands(op ipc.Op) bool {
	return l != nil && l.required && op != api.OpPing && op != api.OpStatus && op != api.OpStop
}

// admit refuses, before it has any effect, a request that cannot be recorded.
func (l *auditLog) admit(op ipc.Op) error {
	if l.demands(op) && l.queue.Behind() != nil {
		return unrecordable()
	}
	return nil
}

func unrecordable() *fault.Error {
	return fault.New(fault.Refused, "the daemon cannot write its audit log, and serves nothing that it cannot record", "have its operator free the log's disk or restart the log's reader")
}

// record writes a request's line, and returns the reply to send.
func (l *auditLog) record(x *exchange, reply *ipc.Response) *ipc.Response {
	if l == nil {
		return reply
	}
	if reply.Err == nil && l.demands(x.Op) {
		if l.queue.Commit(l.line(x, nil)) == nil {
			return reply
		}
		reply = &ipc.Response{Err: unrecordable()}
	}
	_, _ = l.queue.Write(l.line(x, reply.Err))
	return reply
}

func (l *auditLog) line(x *exchange, err *fault.Error) []byte {
	line := auditLine{
		Time: time.Now().UTC(), UID: x.peer.UID, PID: x.peer.PID, Op: suggest.Word(string(x.Op)), Target: x.label, Outcome: Outcome(err),
		Asked: x.asked, ClaimedJob: strings.ToValidUTF8(x.Job[:min(len(x.Job), maxJobLabel)], ""), Forgotten: x.forgotten, LostLines: l.queue.Lost(),
	}
	if len(x.peer.GIDs) > 0 {
		line.GID = &x.peer.GIDs[0]
	}
	if err != nil {
		line.Code = err.Code
	} else if r := &x.receipt; r.ID != "" {
		line.Credential, line.Identity, line.References, line.Cached = r.ID, r.Identity, r.References, new(x.cached())
		line.Expires, line.ValidUntil = r.Expires.UTC(), r.ValidUntil.UTC().Truncate(time.Second)
	}
	text, _ := json.Marshal(line) // the times have been through JSON already, or are near the present
	return append(text, '\n')
}

// Outcome is the audit log's and the metrics' word for how something ended.
func Outcome(err *fault.Error) string {
	if err == nil {
		return "ok"
	}
	switch err.Code {
	case fault.Usage:
		return "bad-request"
	case fault.LoginRequired:
		return "login-required"
	case fault.Refused:
		return "refused"
	case fault.Unavailable:
		return "unavailable"
	case fault.NotFound:
		return "not-found"
	}
	return "error"
}
