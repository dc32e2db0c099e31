package agent

import (
	"slices"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// isJob reports whether the peer is a sidecar's caller under another uid. A job
// sees and forgets only the credentials that it may fetch, and no login.
func (a *Agent) isJob(x *exchange) bool { return x.peer.UID != a.uid }

func (a *Agent) status(x *exchange) api.Status {
	status := api.Status{Daemon: a.describeSelf()}
	status.Credentials, status.Logins = a.broker.Inventory()
	status.Errors = a.failures.list(func(uid int) bool { return !a.isJob(x) || uid == x.peer.UID })
	if a.sidecar != nil {
		status.ConfigError = a.sidecar.configProblem()
	}
	if !a.isJob(x) {
		return status
	}
	if status.ConfigError != nil { // its text may name what is not this job's
		status.ConfigError = fault.New(fault.Usage, "the sidecar's config file has a mistake", "the sidecar's log says where, as does `kube-cred status` under its uid")
	}
	for i := range status.Errors {
		status.Errors[i].Location = ""
	}
	own, visible := a.sidecar.heldFor(x.peer), []api.Held{}
	for _, held := range status.Credentials {
		if i := slices.IndexFunc(own, func(r resolvedTarget) bool { return a.broker.CredentialID(r.plan) == held.ID }); i >= 0 {
			held.Target, held.Location, held.Origin = own[i].label, "", "sidecar" // another target may share the entry
			visible = append(visible, held)
		}
	}
	status.Credentials, status.Logins = visible, []api.Held{}
	return status
}

// Sweep forgets what has expired. Call it now and then.
func (a *Agent) Sweep() {
	a.broker.Sweep()
	if a.sidecar != nil {
		a.sidecar.sweep()
		a.sidecar.rateLimits.sweep()
	}
	if credentials, logins := a.broker.Inventory(); len(credentials)+len(logins) == 0 {
		a.personal.forget()
	}
}
