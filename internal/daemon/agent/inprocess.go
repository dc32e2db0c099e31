package agent

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api/server"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

// InProcess is an agent for a command that has no daemon. It starts on first
// use, and its cache is in memory. The zero value is ready.
type InProcess struct {
	// CachePath is for a command that only reads what a daemon has left there.
	CachePath string

	once  sync.Once
	agent atomic.Pointer[Agent]
}

// Answer handles a request of this very process.
func (p *InProcess) Answer(req *ipc.Request) *ipc.Response {
	p.once.Do(func() { // only a sidecar's config can fail
		a, _ := New(Options{Broker: broker.Options{CachePath: p.CachePath, Log: slog.New(slog.DiscardHandler)}})
		p.agent.Store(a)
	})
	a := p.agent.Load()
	if a == nil {
		return &ipc.Response{Err: fault.New(fault.NoDaemon, "the command is ending", "")}
	}
	return a.Handle(context.Background(), ipc.Self(), req, foreground{req.Dir, time.Now().Add(req.Timeout)})
}

// MustStay is [Agent.MustStay].
func (p *InProcess) MustStay() *server.Reason {
	if a := p.agent.Load(); a != nil {
		return a.MustStay()
	}
	return nil
}

// Close ends what is being fetched, and names the logins that end with it.
func (p *InProcess) Close() {
	p.once.Do(func() {})
	if a := p.agent.Load(); a != nil {
		a.broker.Close()
		for _, login := range a.broker.UnsavedLogins() {
			plugin.Notify(fmt.Sprintf("the latest login of %s cannot be saved: %v; mend that, and log in again if the next call asks", login.Label, login.Why))
		}
	}
}

// foreground is the [server.Requester] of an agent in this process.
type foreground struct {
	dir      string
	deadline time.Time
}

func (foreground) Tell(notice *ipc.Response) { plugin.Notify(notice.Output) }

func (f foreground) Run(_ context.Context, order *ipc.Response) (*ipc.Response, error) {
	if order.Interactive {
		f.deadline = time.Time{}
	}
	return plugin.RunProgram(order, f.dir, f.deadline), nil
}
