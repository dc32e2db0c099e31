package agent

import (
	"context"
	"log/slog"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

// Answered describes a request to a sidecar for the metrics. It holds no text that
// a caller chose.
type Answered struct {
	// Target is empty unless the config has it, and Op is "other" unless it is known.
	Target, Op, Outcome string
	// Granted says that a credential was handed out, and Cached that it took no fetch.
	Granted, Cached bool
}

// TurnedAway accounts for a connection that was refused with its request unread.
// It does not wait for the audit log, since nothing bounds how many there are.
func (a *Agent) TurnedAway(peer ipc.Peer, why *fault.Error) {
	x := &exchange{Request: &ipc.Request{}, peer: peer}
	if a.audit != nil {
		a.audit.queue.Post(a.audit.line(x, why))
	}
	a.observe(context.Background(), x, why)
}

func (a *Agent) observe(ctx context.Context, x *exchange, err *fault.Error) {
	if a.log.Enabled(ctx, slog.LevelDebug) {
		a.log.Debug("answered", "uid", x.peer.UID, "op", suggest.Word(string(x.Op)), "target", x.label, "outcome", Outcome(err))
	}
	if a.observer == nil {
		return
	}
	answered := Answered{Op: "other", Outcome: Outcome(err), Granted: err == nil && x.receipt.ID != "", Cached: x.cached()}
	switch x.Op {
	case ipc.OpGet, api.OpDescribe, api.OpEndpoint, api.OpAccess, api.OpLogin, api.OpList, api.OpReadiness, api.OpStatus, api.OpForget, api.OpPing, api.OpStop:
		answered.Op = string(x.Op)
	}
	if a.sidecar.has(x.label) {
		answered.Target = x.label
	}
	a.observer(answered)
}
