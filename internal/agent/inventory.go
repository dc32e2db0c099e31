package agent

import (
	"fmt"
	"slices"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/suggest"
)

// isJob reports whether the peer is a sidecar's caller under another uid. A job
// sees and forgets only the credentials that it may fetch, and no login.
func (a *Agent) isJob(x *exchange) bool { return x.peer.UID != a.uid }

func (a *Agent) status(x *exchange) api.Status {
	status := api.Status{Daemon: a.describeSelf()}
	status.Credentials, status.Logins = a.broker.Inventory()
	status.Errors = a.failures.list(func(uid int) bool { return !a.isJob(x) || uid == x.peer.UID })
	if !a.isJob(x) {
		return status
	}
	plans, visible := a.sidecar.plansFor(x.peer), []api.Held{}
	for _, held := range status.Credentials {
		if i := slices.IndexFunc(plans, func(p *broker.Plan) bool { return a.broker.CredentialID(p) == held.ID }); i >= 0 {
			held.Target, held.Origin = plans[i].Target.Name, "sidecar" // another target may share the entry
			visible = append(visible, held)
		}
	}
	status.Credentials, status.Logins = visible, []api.Held{}
	return status
}

func (a *Agent) forget(x *exchange) (api.ForgetResult, error) {
	req, err := payload[api.ForgetRequest](x)
	if err != nil {
		return api.ForgetResult{}, err
	}
	logins := broker.RepeatableLogins
	switch {
	case a.isJob(x) && req.Logins:
		return api.ForgetResult{}, fault.New(fault.Refused, "a job may not drop the sidecar's logins", "leave out --logins")
	case a.isJob(x):
		logins = broker.NoLogins
	case req.Logins:
		logins = broker.AllLogins
	}
	defer a.personal.forget()

	dropped := 0
	switch {
	case !req.All && req.ID == "":
		r, _, err := a.resolve(x)
		if err != nil {
			return api.ForgetResult{}, err
		}
		if r.plan != nil {
			dropped = a.broker.ForgetPlan(r.plan, logins)
		}
		if !a.isJob(x) {
			dropped += a.broker.ForgetTarget(r.target, logins)
		}
	case a.isJob(x):
		for _, plan := range a.sidecar.plansFor(x.peer) {
			if req.All || a.broker.CredentialID(plan) == req.ID {
				dropped += a.broker.ForgetPlan(plan, logins)
			}
		}
	case req.All:
		dropped = a.broker.ForgetAll(logins)
	default:
		dropped = a.broker.ForgetID(req.ID, logins)
	}
	if req.ID != "" && dropped == 0 {
		return api.ForgetResult{}, fault.New(fault.NotFound, fmt.Sprintf("no cached credential has the id %q", suggest.Word(req.ID)), "`kube-cred status` lists the ids")
	}
	return api.ForgetResult{Credentials: dropped}, nil
}

// Sweep forgets what has expired. Call it now and then.
func (a *Agent) Sweep() {
	a.broker.Sweep()
	if credentials, logins := a.broker.Inventory(); len(credentials)+len(logins) == 0 {
		a.personal.forget()
	}
}
