// Package client is how commands talk to the daemon, or do without one.
package client

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Client is safe for concurrent use. A target is given as the arguments that
// kube-cred takes for it, such as {"get", "prod"}. A call ends within
// KUBE_CRED_TIMEOUT, and outlives a daemon's crash.
type Client struct {
	// Daemon says which daemon is called, and how.
	Daemon plugin.Daemon
	// NonInteractive keeps an exec source from prompting, for calls made while
	// another program has the terminal.
	NonInteractive bool

	inProcess Answerer
	// context is set by [Client.In].
	context *kubeconfig.Context
	// other is set by [For].
	other *caller.Caller
	// noDaemon does without a daemon.
	noDaemon bool
}

// Answerer does the daemon's work where there can be no daemon.
type Answerer interface {
	Answer(req *ipc.Request) *ipc.Response
}

// New returns the client that the environment selects.
func New(inProcess Answerer) (Client, error) {
	daemon, err := plugin.FindDaemon()
	return Client{Daemon: daemon, inProcess: inProcess, noDaemon: plugin.NoDaemon()}, err
}

// UsesDaemon is false under KUBE_CRED_NO_DAEMON.
func (c Client) UsesDaemon() bool { return !c.noDaemon }

// Get returns what `kube-cred TARGET` prints.
func (c Client) Get(target []string) (string, error) {
	return c.send(c.newRequest(ipc.OpGet, target))
}

// Describe resolves a target without fetching anything.
func (c Client) Describe(target []string) (api.Description, error) {
	return call[api.Description](c, api.OpDescribe, target, struct{}{})
}

// StillHas reports whether the caller's variables and files still lead to the
// identity of an earlier answer. It asks no daemon.
func (c Client) StillHas(target []string, earlier api.Access) bool {
	if earlier.From == api.Sidecar { // nothing on this side decides it
		return true
	}
	now := c.ownKey(target)
	return now != "" && strings.HasPrefix(earlier.Key, now)
}

// WithKey completes the answer of a daemon of the first releases, for [Client.StillHas].
func (c Client) WithKey(target []string, access api.Access) api.Access {
	if access.From != "" || access.KeepHeld {
		return access
	}
	if c.Daemon.Managed {
		if daemon, _ := c.Control(api.OpPing); daemon.Sidecar {
			access.From = api.Sidecar
			return access
		}
	}
	access.Key, access.From = c.ownKey(target), api.Personal
	return access
}

// ownKey is empty if the caller has no identity that this process can tell.
func (c Client) ownKey(target []string) string {
	c.noDaemon = true
	key, _ := call[string](c, api.OpKey, target, struct{}{})
	return key
}

// Endpoint returns where a target's cluster is, which a context says itself.
func (c Client) Endpoint(target []string) (kube.Endpoint, error) {
	if c.context != nil {
		return c.context.Endpoint, c.context.EndpointProblem
	}
	return c.Discover(target)
}

// Discover returns where the target, and no context, says that its cluster is.
func (c Client) Discover(target []string) (kube.Endpoint, error) {
	return call[kube.Endpoint](c, api.OpEndpoint, target, struct{}{})
}

// Access returns a target's credential, with its endpoint if asked.
func (c Client) Access(target []string, req api.AccessRequest) (api.Access, error) {
	if c.context == nil || !req.Endpoint {
		return call[api.Access](c, api.OpAccess, target, req)
	}
	if c.context.EndpointProblem != nil {
		return api.Access{}, c.context.EndpointProblem
	}
	req.Endpoint = false
	access, err := call[api.Access](c, api.OpAccess, target, req)
	access.Endpoint = c.context.Endpoint
	return access, err
}

// Login has the daemon log in, starting from a person's login if one is given.
func (c Client) Login(target []string, req api.LoginRequest) (api.LoginResult, error) {
	return call[api.LoginResult](c, api.OpLogin, target, req)
}

// List looks into one scope of a search, with the target's login.
func (c Client) List(target []string, query sources.Query) (sources.Listing, error) {
	return call[sources.Listing](c, api.OpList, target, query)
}

// Status starts no daemon: with none running, it has what [Client.Readiness] has
// found on disk.
func (c Client) Status() (api.Status, error) {
	c.Daemon.Passive = true
	status, err := call[api.Status](c, api.OpStatus, nil, struct{}{})
	if errors.Is(err, plugin.ErrNotRunning) && !c.Daemon.Managed {
		c.noDaemon = true
		status, err = call[api.Status](c, api.OpStatus, nil, struct{}{})
		status.Errors = []api.Failure{}
	}
	if c.noDaemon {
		status.Daemon = nil
	}
	return status, err
}

// Control sends [api.OpPing] or [api.OpStop] to the daemon itself, whatever
// KUBE_CRED_NO_DAEMON says.
func (c Client) Control(op ipc.Op) (api.Info, error) {
	c.Daemon.AwaitExit = op == api.OpStop
	return decoded[api.Info](c.Daemon.Call(ipc.Request{Op: op}))
}

func call[Result, Payload any](c Client, op ipc.Op, target []string, payload Payload) (Result, error) {
	req := c.newRequest(op, target)
	text, err := json.Marshal(payload)
	if err != nil {
		return decoded[Result]("", err)
	}
	req.MayPrompt = req.MayPrompt && !c.NonInteractive
	req.Payload, req.Terminal = string(text), req.Terminal && !c.NonInteractive
	req.ExecInfo = c.execInfo(req.Terminal)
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
	if !c.noDaemon {
		output, err := c.Daemon.Call(req)
		if !errors.Is(err, plugin.ErrCannotListen) {
			return output, err
		}
		plugin.Notify(err.Error() + "; going on without a cache")
	}
	req.Timeout = c.Daemon.Timeout
	reply := c.inProcess.Answer(&req)
	if reply.Err != nil {
		return "", reply.Err
	}
	return reply.Output, nil
}
