package agent

import (
	"cmp"
	"fmt"
	"time"

	"github.com/kube-cred/kube-cred/internal/daemon/broker"
)

// Health is how a sidecar is doing.
type Health struct {
	// ConfigAccepted is false while an edit stands refused.
	ConfigAccepted bool
	Targets        []TargetHealth
	// Audit is nil if there is no audit log.
	Audit *AuditHealth
}

// TargetHealth covers all of a per-uid target's credentials: it has the latest
// outcome, and the earliest expiries.
type TargetHealth struct {
	Name string
	broker.FetchState
}

// AuditHealth says whether lines are waiting to be written, and how many never will be.
type AuditHealth struct {
	Behind bool
	Lost   uint64
}

// Health looks at a sidecar's memory and its config file, and fetches nothing.
func (a *Agent) Health() Health {
	health := Health{ConfigAccepted: a.sidecar.configProblem() == nil}
	for _, t := range a.sidecar.plans() {
		health.Targets = append(health.Targets, TargetHealth{t.name, a.fetchStateOf(t)})
	}
	if a.audit != nil {
		health.Audit = &AuditHealth{a.audit.queue.Behind() != nil, a.audit.queue.Lost()}
	}
	return health
}

func (a *Agent) fetchStateOf(t targetPlans) (all broker.FetchState) {
	if t.unidentified {
		return broker.FetchState{Tried: time.Now(), Failing: true}
	}
	sooner := func(x, y time.Time) time.Time {
		if !y.IsZero() && y.Before(x) {
			return y
		}
		return cmp.Or(x, y)
	}
	for _, plan := range t.plans {
		one := a.broker.FetchState(plan)
		if one.Tried.After(all.Tried) {
			all.Tried, all.Failing = one.Tried, one.Failing
		}
		all.Expires, all.LoginExpires = sooner(all.Expires, one.Expires), sooner(all.LoginExpires, one.LoginExpires)
	}
	return all
}

// NotReady says why jobs should not start yet, and is empty if they may. Anyone
// can ask, so it names no target.
func (a *Agent) NotReady() string {
	if a.audit != nil && a.audit.required && a.audit.queue.Behind() != nil {
		return "the audit log cannot be written"
	}
	if a.prefetcher != nil {
		if cold, all := a.prefetcher.cold(); cold > 0 {
			return fmt.Sprintf("no credential is at hand for %d of its %d targets", cold, all)
		}
	}
	return ""
}
