// Package client is how commands talk to the daemon, or do without one.
package client

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/agent"
	"github.com/kube-cred/kube-cred/internal/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// Client is safe for concurrent use. A target is given as the arguments that
// kube-cred takes for it, such as {"get", "prod"}. A call ends within
// KUBE_CRED_TIMEOUT, and outlives a daemon's crash.
type Client struct {
	// Daemon says which daemon is called, and how.
	Daemon plugin.Client
	// Unattended keeps an exec source from prompting, for calls made while
	// another program has the terminal.
	Unattended bool

	inProcess *inProcess
}

// inProcess stands in for the daemon, in memory, once it is needed.
type inProcess struct {
	once  sync.Once
	agent *agent.Agent
}

// New returns the client that the environment selects, to be closed after use.
func New() (Client, error) {
	daemon, err := plugin.NewClient()
	return Client{Daemon: daemon, inProcess: &inProcess{}}, err
}

// Close ends what was being fetched without a daemon.
func (c Client) Close() {
	c.inProcess.once.Do(func() {})
	if c.inProcess.agent != nil {
		c.inProcess.agent.Broker().Close()
	}
}

// Get returns what `kube-cred TARGET` prints.
func (c Client) Get(target []string) (string, error) {
	return c.send(plugin.NewRequest(ipc.OpGet, target))
}

// Describe resolves a target without fetching anything.
func (c Client) Describe(target []string) (agent.Description, error) {
	return call[agent.Description](c, agent.OpDescribe, target, struct{}{})
}

// Endpoint returns where a target's cluster is.
func (c Client) Endpoint(target []string) (sources.Endpoint, error) {
	return call[sources.Endpoint](c, agent.OpEndpoint, target, struct{}{})
}

// Access returns a target's credential, with its endpoint if asked.
func (c Client) Access(target []string, req agent.AccessRequest) (agent.Access, error) {
	return call[agent.Access](c, agent.OpAccess, target, req)
}

// Login has the daemon log in, starting from a person's login if one is given.
func (c Client) Login(target []string, login *sources.Login) (agent.LoginResult, error) {
	return call[agent.LoginResult](c, agent.OpLogin, target, agent.LoginRequest{Login: login})
}

// Forget drops cached credentials.
func (c Client) Forget(target []string, req agent.ForgetRequest) (agent.ForgetResult, error) {
	return call[agent.ForgetResult](c, agent.OpForget, target, req)
}

// Status starts no daemon: with none running, it is empty.
func (c Client) Status() (agent.Status, error) {
	c.Daemon.Passive = true
	status, err := call[agent.Status](c, agent.OpStatus, nil, struct{}{})
	if errors.Is(err, plugin.ErrNotRunning) && !c.Daemon.Managed {
		return agent.Status{Credentials: []broker.Held{}, Logins: []broker.Held{}, Errors: []agent.Failure{}}, nil
	}
	if plugin.NoDaemon() {
		status.Daemon = nil
	}
	return status, err
}

// Control sends [agent.OpPing] or [agent.OpStop] to the daemon itself, whatever
// KUBE_CRED_NO_DAEMON says.
func (c Client) Control(op ipc.Op) (agent.Info, error) {
	c.Daemon.AwaitExit = op == agent.OpStop
	return decoded[agent.Info](c.Daemon.Call(ipc.Request{Op: op}))
}

func call[Result, Payload any](c Client, op ipc.Op, target []string, payload Payload) (Result, error) {
	req := plugin.NewRequest(op, target)
	text, err := json.Marshal(payload)
	if err != nil {
		return decoded[Result]("", err)
	}
	req.Payload, req.ExecInfo, req.Terminal = string(text), "", req.Terminal && !c.Unattended
	return decoded[Result](c.send(req))
}

func decoded[Result any](output string, err error) (Result, error) {
	var result Result
	if err == nil && json.Unmarshal([]byte(output), &result) != nil {
		err = fault.New(fault.NoDaemon, "the daemon's answer is malformed", "install kube-cred and kube-credd from one release")
	}
	return result, err
}

func (c Client) send(req ipc.Request) (string, error) {
	if !plugin.NoDaemon() {
		output, err := c.Daemon.Call(req)
		if !errors.Is(err, plugin.ErrCannotListen) {
			return output, err
		}
		plugin.Notify(err.Error() + "; going on without a cache")
	}
	c.inProcess.once.Do(func() { // only a sidecar's config can fail
		c.inProcess.agent, _ = agent.New(agent.Options{Broker: broker.Options{Log: slog.New(slog.DiscardHandler)}})
	})
	if c.inProcess.agent == nil {
		return "", fault.New(fault.NoDaemon, "the client is closed", "")
	}
	req.Timeout = c.Daemon.Timeout
	reply := c.inProcess.agent.Handle(context.Background(), ipc.Peer{UID: os.Geteuid(), PID: os.Getpid()}, &req, foreground{time.Now().Add(req.Timeout)})
	if reply.Err != nil {
		return "", reply.Err
	}
	return reply.Output, nil
}

// foreground is the [agent.Client] of an agent in this process.
type foreground struct{ deadline time.Time }

func (foreground) Tell(notice *ipc.Response) { plugin.Notify(notice.Output) }

func (f foreground) Run(_ context.Context, order *ipc.Response) (*ipc.Response, error) {
	if order.Attended {
		f.deadline = time.Time{}
	}
	return plugin.RunProgram(order, f.deadline), nil
}
