package adopt

import (
	"cmp"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// elided stands for arguments that may hold a secret.
const elided = "…"

// Change is one field of a user, as it may be shown. A side that is absent is empty.
type Change struct{ Field, Before, After string }

// shownArgs are those of the other tool and our own, as they may be shown.
type shownArgs struct{ theirs, ours string }

func (p plan) shownArgs(original *api.AuthInfo) shownArgs {
	shown := shownArgs{ours: shell.Join(p.args...)}
	switch {
	case original.Exec == nil || len(original.Exec.Args) == 0:
	case p.wrapped > 0:
		shown = shownArgs{elided, shell.Join(p.args[:p.wrapped]...) + " " + elided}
	case len(p.secrets) > 0:
		shown.theirs = elided
	default:
		shown.theirs = shell.Join(original.Exec.Args...)
	}
	return shown
}

// timeoutOf returns the user's time limit as NAME=VALUE.
func timeoutOf(user *api.AuthInfo) (pair string, has bool) {
	for _, variable := range cmp.Or(user.Exec, &api.ExecConfig{}).Env {
		if caller.SameVariable(variable.Name, sources.TimeoutVariable) {
			pair, has = sources.TimeoutVariable+"="+variable.Value, true
		}
	}
	return pair, has
}

// changes lists only the fields that differ: their neighbours may be secrets.
func changes(original, adopted *api.AuthInfo, args shownArgs) (differing []Change) {
	was := cmp.Or(original.Exec, &api.ExecConfig{APIVersion: adopted.Exec.APIVersion})
	timeoutBefore, _ := timeoutOf(original)
	timeoutAfter, _ := timeoutOf(adopted)
	for _, change := range []Change{
		{"auth-provider", cmp.Or(original.AuthProvider, &api.AuthProviderConfig{}).Name, ""},
		{"apiVersion", was.APIVersion, adopted.Exec.APIVersion},
		{"command", was.Command, adopted.Exec.Command},
		{"args", args.theirs, args.ours},
		{"env", timeoutBefore, timeoutAfter},
	} {
		if change.Before != change.After {
			differing = append(differing, change)
		}
	}
	return differing
}
