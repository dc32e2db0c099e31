package agent

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/daemon/broker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
)

// maxFailures is how many distinct errors are kept for each uid.
const maxFailures = 10

// failures keeps the latest errors, because a Terraform provider hides them.
type failures struct {
	mu sync.Mutex
	// latest is newest first.
	latest []failure
	// anyOpen spares a cached call the lock while every error is resolved.
	anyOpen atomic.Bool
}

type failure struct {
	api.Failure
	request
}

// wants is the set of things that a request is for.
type wants uint8

const (
	wantsLogin wants = 1 << iota
	wantsCredential
	wantsEndpoint
)

func wantsOf(op ipc.Op) wants {
	switch op {
	case ipc.OpGet, api.OpAccess:
		return wantsCredential
	case api.OpEndpoint:
		return wantsEndpoint
	case api.OpLogin:
		return wantsLogin
	}
	return 0
}

// request is who asked for what, as far as that was found out.
type request struct {
	uid   int
	label string
	wants wants
	// target is zero if none was resolved. origin and location are known only if identified.
	target           cache.Name
	named            bool
	identified       bool
	origin, location string
}

// requestFor takes a nil r for a target that could not be resolved.
func requestFor(uid int, label string, wanted wants, r *resolvedTarget) request {
	req := request{uid: uid, label: label, wants: wanted}
	if r == nil {
		return req
	}
	if req.target, req.named = broker.TargetID(r.target, r.plan), r.target.Name != ""; r.plan != nil {
		req.identified, req.origin, req.location = true, r.plan.Identity.Origin, r.plan.Identity.Location
	}
	return req
}

// resolves reports whether this request's success shows a failed one to work now.
// A credential says nothing of the endpoint, which may still be absent.
func (r request) resolves(failed request) bool {
	switch {
	case r.uid != failed.uid || r.label != failed.label || r.wants&failed.wants != failed.wants:
		return false
	case failed.target == cache.Name{}: // of which only the name is known
		return r.named
	}
	return r.target == failed.target && (!failed.identified || r.origin == failed.origin && r.location == failed.location)
}

func (f *failures) add(req request, err *fault.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	added := failure{api.Failure{Time: time.Now().UTC(), Target: req.label, Location: req.location, Code: err.Code, Message: err.Message, Hint: err.Hint, Count: 1}, req}
	kept := 1
	f.latest = slices.DeleteFunc(f.latest, func(old failure) bool {
		if old.uid != req.uid {
			return false
		}
		if old.label == req.label && old.location == req.location && old.Message == err.Message {
			added.Count += old.Count
			return true
		}
		kept++
		return kept > maxFailures
	})
	f.latest = slices.Insert(f.latest[:min(len(f.latest), 100*maxFailures)], 0, added)
	f.anyOpen.Store(true)
}

// resolve marks the errors that a request's success has put in the past.
func (f *failures) resolve(succeeded request) {
	if !f.anyOpen.Load() {
		return
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	var anyOpen bool
	for i := range f.latest {
		old := &f.latest[i]
		if old.Resolved.IsZero() && succeeded.resolves(old.request) {
			old.Resolved = time.Now().UTC()
		}
		anyOpen = anyOpen || old.Resolved.IsZero()
	}
	f.anyOpen.Store(anyOpen)
}

func (f *failures) list(visible func(uid int) bool) []api.Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	listed := []api.Failure{}
	for _, failure := range f.latest {
		if visible(failure.uid) {
			listed = append(listed, failure.Failure)
		}
	}
	return listed
}
