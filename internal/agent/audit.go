package agent

import (
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/suggest"
)

type auditLog struct {
	mu      sync.Mutex
	out     io.Writer
	failing bool
}

type auditLine struct {
	Time    time.Time  `json:"time"`
	UID     int        `json:"uid"`
	PID     int        `json:"pid"`
	Op      string     `json:"op"`
	Target  string     `json:"target"`
	Outcome string     `json:"outcome"`
	Code    fault.Code `json:"code"`
}

// Audit records a request, before it is answered. A log that cannot be written
// fails no request.
func (a *Agent) Audit(peer ipc.Peer, op ipc.Op, label string, err *fault.Error) {
	if a.audit.out == nil {
		return
	}
	line := auditLine{Time: time.Now().UTC(), UID: peer.UID, PID: peer.PID, Op: suggest.Word(string(op)), Target: label}
	if err != nil {
		line.Code = err.Code
	}
	line.Outcome = outcome(line.Code)
	a.audit.mu.Lock()
	defer a.audit.mu.Unlock()
	failure := json.NewEncoder(a.audit.out).Encode(line)
	if failure != nil && !a.audit.failing {
		a.log.Error("cannot write the audit log", "err", failure)
	}
	a.audit.failing = failure != nil
}

func outcome(code fault.Code) string {
	switch code {
	case 0:
		return "ok"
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
