package client

import (
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// In returns a client that asks as kubectl would for a context: with its
// variables, and about its cluster. The process's own environment stays as it
// is, so clients of many contexts can work side by side.
func (c Client) In(context *kubeconfig.Context) Client {
	c.context = context
	for _, variable := range context.Env {
		if variable.Name == "KUBE_CRED_SOCKET" {
			c.Daemon.Socket, c.Daemon.Managed = variable.Value, variable.Value != ""
		}
	}
	if c.Daemon.Socket == "" {
		c.Daemon.Socket = ipc.PersonalSocket()
	}
	return c
}

// Caller returns the caller that the daemon would see, for work that is done in
// this process.
func (c Client) Caller() *caller.Caller {
	if c.other != nil {
		return c.other.Fresh()
	}
	environ, dir := caller.Self().Process()
	if c.context == nil {
		return caller.New(environ, dir)
	}
	for _, variable := range c.context.Env {
		environ = slices.DeleteFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, variable.Name+"=") })
		environ = append(environ, variable.Name+"="+variable.Value)
	}
	return caller.New(environ, dir)
}

func (c Client) newRequest(op ipc.Op, target []string) ipc.Request {
	req := plugin.NewRequest(op, target)
	req.Env, req.Dir = c.Caller().Process()
	return req
}

// execInfo is what kubectl would say of its cluster, on which a plugin is keyed.
func (c Client) execInfo(interactive bool) string {
	if c.context == nil || c.context.Cluster == nil {
		return ""
	}
	return execcred.Request{APIVersion: execcred.V1, Interactive: interactive, Cluster: c.context.Cluster}.String()
}
