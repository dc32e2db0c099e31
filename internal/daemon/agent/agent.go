// Package agent answers the daemon's requests: it decides who may have what,
// asks the broker, and keeps the audit log and the latest errors.
package agent

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/api/server"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
	"github.com/kube-cred/kube-cred/internal/version"
)

// Options configure an [Agent].
type Options struct {
	Broker broker.Options
	// Config is a sidecar's config file.
	Config string
	Socket string
	// Audit, if set, gets a JSON line for each request. AuditRequired refuses
	// those whose line it does not take.
	Audit         io.Writer
	AuditRequired bool
	// Prefetch and Observer are for a sidecar. Observer may be nil.
	Prefetch bool
	Observer func(Answered)
}

// CachePath returns the cache file beside a socket, or "" if others could reach it there.
func CachePath(socket string) string {
	if dir := ipc.Dir(socket); sys.IsPrivate(dir) {
		return filepath.Join(dir, "cache.db")
	}
	return ""
}

// Agent is safe for concurrent use.
type Agent struct {
	broker *broker.Broker
	log    *slog.Logger
	uid    int
	info   api.Info
	// sidecar is nil in a personal daemon.
	sidecar  *sidecar
	personal personal
	audit    *auditLog
	failures failures
	// hasDropped says that a forget or a logout has been asked for.
	hasDropped atomic.Bool
	// prefetcher and observer may be nil.
	prefetcher *prefetcher
	observer   func(Answered)
}

// New returns an agent, whose [Agent.Broker] is to be closed after use. A
// sidecar's config must be wholly valid.
func New(options Options) (*Agent, error) {
	a := &Agent{
		broker: broker.New(options.Broker), log: options.Broker.Log, uid: ipc.Self().UID,
		audit: newAuditLog(options.Audit, options.AuditRequired, options.Broker.Log), observer: options.Observer,
		info: api.Info{PID: os.Getpid(), Version: version.String(), Protocol: ipc.Version, Sidecar: options.Broker.Sidecar, Socket: options.Socket, Started: time.Now().UTC().Truncate(time.Second)},
	}
	a.personal.broker = a.broker
	if options.Broker.Sidecar {
		a.sidecar = &sidecar{broker: a.broker, log: a.log, uid: a.uid, self: caller.Self(), path: options.Config}
		if err := a.sidecar.load(); err != nil {
			return nil, err
		}
		if options.Prefetch {
			a.prefetcher = &prefetcher{sidecar: a.sidecar, failures: &a.failures, warm: map[string]bool{}}
		}
	}
	return a, nil
}

// Broker gives the daemon the cache's housekeeping.
func (a *Agent) Broker() *broker.Broker { return a.broker }

// MustStay keeps the daemon from giving way to another release at the cost of a login.
func (a *Agent) MustStay() *server.Reason {
	if !a.broker.HoldsLoginOnlyInMemory() {
		return nil
	}
	return &server.Reason{Because: "it holds a login only in memory", Fix: "`kube-cred daemon stop` ends both"}
}

// exchange is one request on its way through the agent.
type exchange struct {
	*ipc.Request
	peer      ipc.Peer
	requester server.Requester
	// label names the target, once that is known.
	label string
	// target is nil until it has been resolved. wants is zero if status has no use for the outcome.
	target *resolvedTarget
	wants  wants
	// asked is what a sidecar was asked for, if that is not the target's own name.
	asked string
	// began is when the call on the target did. receipt is filled in only if
	// something will read it.
	began   time.Time
	receipt broker.Receipt
	// forgotten are the targets whose credentials a job has dropped.
	forgotten []string
}

// cached reports whether the credential was at hand before the call.
func (x *exchange) cached() bool { return x.receipt.Fetched.Before(x.began) }

// Handle answers one request.
func (a *Agent) Handle(ctx context.Context, peer ipc.Peer, req *ipc.Request, requester server.Requester) *ipc.Response {
	x := &exchange{Request: req, peer: peer, requester: requester, wants: wantsOf(req.Op)}
	output, err := a.dispatch(ctx, x)
	reply := &ipc.Response{Output: output}
	if err != nil {
		reply = &ipc.Response{Err: fault.From(err)}
	}
	switch outcome := requestFor(peer.UID, x.label, x.wants, x.target); {
	case x.wants == 0:
	case err == nil:
		a.failures.resolve(outcome)
	case reply.Err.About != fault.UnknownWord:
		a.failures.add(outcome, reply.Err)
	}
	reply = a.audit.record(x, reply)
	a.observe(ctx, x, reply.Err)
	return reply
}

func (a *Agent) dispatch(ctx context.Context, x *exchange) (output string, err error) {
	defer server.Recover(&err) // here too, so that the audit log has the request
	if a.sidecar == nil && x.peer.UID != a.uid {
		return "", fault.New(fault.Refused, "this daemon serves only its own user", "unset KUBE_CRED_SOCKET to use your own, or run the daemon with --sidecar")
	}
	if err := a.audit.admit(x.Op); err != nil {
		return "", err
	}
	switch x.Op {
	case ipc.OpGet:
		return a.get(ctx, x)
	case api.OpDescribe:
		return toJSON(a.describe(x))
	case api.OpEndpoint:
		return toJSON(a.endpoint(ctx, x))
	case api.OpAccess:
		return toJSON(a.access(ctx, x))
	case api.OpKey:
		return toJSON(a.key(ctx, x))
	case api.OpLogin:
		return toJSON(a.login(ctx, x))
	case api.OpLogout:
		a.hasDropped.Store(true)
		return toJSON(a.logout(ctx, x))
	case api.OpList:
		return toJSON(a.list(ctx, x))
	case api.OpReadiness:
		return toJSON(a.readiness(ctx, x))
	case api.OpStatus:
		return toJSON(a.status(x), nil)
	case api.OpForget:
		a.hasDropped.Store(true)
		return toJSON(a.forget(x))
	case api.OpStop:
		if x.peer.UID != a.uid {
			return "", fault.New(fault.Refused, "only the daemon's own user may stop it", "send it SIGTERM from its pod or service manager")
		}
		fallthrough
	case api.OpPing:
		return toJSON(a.describeSelf(), nil)
	}
	return "", fault.New(fault.NoDaemon, fmt.Sprintf("kube-credd %s does not know the request %q", a.info.Version, suggest.Word(string(x.Op))), "upgrade and restart the daemon")
}

func (a *Agent) describeSelf() *api.Info {
	info := a.info
	info.Goroutines, info.NotReady = runtime.NumGoroutine(), a.NotReady()
	return &info
}

func toJSON[T any](value T, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := json.Marshal(value)
	return string(text), err
}

func payload[T any](x *exchange) (value T, err error) {
	if x.Payload != "" && json.Unmarshal([]byte(x.Payload), &value) != nil {
		err = errors.New("the request's payload is malformed")
	}
	return value, err
}
