package agent

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/text/suggest"
)

func (a *Agent) forget(x *exchange) (api.ForgetResult, error) {
	req, err := payload[api.ForgetRequest](x)
	if err != nil {
		return api.ForgetResult{}, err
	}
	forget, kept := a.forgetAsOwner, []sources.Supplied(nil)
	if a.isJob(x) {
		forget = a.forgetAsJob
	} else if req.Logins && req.All {
		kept = a.broker.Supplied()
	}
	dropped, err := forget(x, req)
	if err == nil && req.ID != "" && dropped == 0 {
		err = fault.New(fault.NotFound, fmt.Sprintf("no cached credential has the id %q", suggest.Word(req.ID)), "`kube-cred status` lists the ids")
	}
	if r := x.target; req.Logins && r != nil && r.plan != nil && r.plan.Identity.Supplied.What != "" {
		kept = append(kept, r.plan.Identity.Supplied)
	}
	return api.ForgetResult{Credentials: dropped, Kept: kept}, err
}

func (a *Agent) forgetAsOwner(x *exchange, req api.ForgetRequest) (dropped int, err error) {
	defer a.personal.forget()
	logins := broker.RepeatableLogins
	if req.Logins {
		logins = broker.AllLogins
	}
	switch {
	case req.All:
		if req.Logins {
			a.broker.ForgetSavedLogins(caller.New(x.Env, x.Dir), nil, nil)
		}
		return a.broker.ForgetAll(logins), nil
	case req.ID != "":
		return a.broker.ForgetID(req.ID, logins), nil
	}
	r, _, err := a.resolve(x)
	if err != nil {
		return 0, err
	}
	if req.Logins {
		a.broker.ForgetSavedLogins(caller.New(x.Env, x.Dir), r.target, r.plan)
	}
	if r.plan != nil {
		dropped = a.broker.ForgetPlan(r.plan, logins)
	}
	return dropped + a.broker.ForgetTarget(r.target, logins), nil
}

// forgetAsJob drops what the job's allowances cover, and fails if that is not all.
func (a *Agent) forgetAsJob(x *exchange, req api.ForgetRequest) (dropped int, err error) {
	var chosen []resolvedTarget
	switch {
	case req.Logins:
		return 0, fault.New(fault.Refused, "a job may not drop the sidecar's logins", "leave out --logins")
	case req.All || req.ID != "":
		chosen = slices.DeleteFunc(a.sidecar.heldFor(x.peer), func(r resolvedTarget) bool { return !req.All && a.broker.CredentialID(r.plan) != req.ID })
	default:
		r, _, err := a.resolve(x)
		if err != nil || r.plan == nil {
			return 0, err
		}
		chosen = []resolvedTarget{*r}
	}
	for _, r := range chosen {
		refusal := a.sidecar.rateLimits.spendForget(x.peer.UID, r.target)
		if err = cmp.Or(err, refusal); refusal == nil {
			if count := a.broker.ForgetPlan(r.plan, broker.NoLogins); count > 0 {
				dropped, x.forgotten = dropped+count, append(x.forgotten, r.label)
			}
		}
	}
	return dropped, err
}
