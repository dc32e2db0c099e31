package client

import (
	"os"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/execcred"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/plugin"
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

// Caller returns whom the daemon takes this client for, for work that is done
// in this process.
func (c Client) Caller() *caller.Caller {
	_, dir := caller.Self().Process()
	return caller.New(c.environ(), dir)
}

func (c Client) environ() []string {
	environ := os.Environ()
	if c.context == nil {
		return environ
	}
	for _, variable := range c.context.Env {
		environ = slices.DeleteFunc(environ, func(pair string) bool { return strings.HasPrefix(pair, variable.Name+"=") })
		environ = append(environ, variable.Name+"="+variable.Value)
	}
	return environ
}

func (c Client) newRequest(op ipc.Op, target []string) ipc.Request {
	req := plugin.NewRequest(op, target)
	req.Env = c.environ()
	return req
}

// execInfo is what kubectl would say of its cluster, on which a plugin is keyed.
func (c Client) execInfo(interactive bool) string {
	if c.context == nil || c.context.Cluster == nil {
		return ""
	}
	return execcred.Request{APIVersion: execcred.V1, Interactive: interactive, Cluster: c.context.Cluster}.String()
}
