package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// maxRefusals is how many distinct errors are kept for the end of the run.
const maxRefusals = 5

// refusals are kept because clients drop some messages, such as any for /version.
type refusals struct {
	report func(*fault.Error)
	mu     sync.Mutex
	absent bool
	others []*fault.Error
}

// refuse answers with a 503, whatever the cause. A 404 would make Terraform
// forget the resource, and a Retry-After would have it ask ten times more.
func (g *Gateway) refuse(w http.ResponseWriter, req *http.Request, err error) {
	failure := g.explained(err)
	if errors.Is(err, context.Canceled) {
		failure = fault.New(fault.Unavailable, "the client gave up waiting for the cluster", "try again when the cluster is well")
	} else {
		g.refusals.add(failure)
	}
	if ReadsRelease(req) {
		g.releases.failed(failure)
	}
	WriteStatus(w, http.StatusServiceUnavailable, failure)
}

func (r *refusals) add(failure *fault.Error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case fault.IsAbsent(failure) && !r.absent:
		r.absent = true
	case fault.IsAbsent(failure) || slices.ContainsFunc(r.others, func(old *fault.Error) bool { return old.Message == failure.Message }):
		return
	default:
		r.others = append(r.others[max(0, len(r.others)+1-maxRefusals):], failure)
	}
	if r.report != nil {
		r.report(failure)
	}
}

func (g *Gateway) explained(err error) *fault.Error {
	const lost = "if the cluster is gone for good, drop its resources with `terraform state rm`"
	failure := fault.From(err)
	hints := []string{failure.Hint}
	if isUnreachable(err) {
		hints = append(hints, lost)
	} else if fault.IsAbsent(err) {
		failure.Message = "waiting for the cluster of " + g.label + ": " + failure.Message
		hints = append(hints, "if this apply creates it, name the cluster's resource in the exec block's args, or give each resource in it depends_on the cluster", lost)
		if g.schema.Snapshot == nil {
			hints = slices.Insert(hints, 0, "to plan before it exists, add --kubernetes-version or --schema")
		}
	}
	failure.Hint = strings.Join(slices.DeleteFunc(hints, func(hint string) bool { return hint == "" }), "; ")
	return failure
}

// Refusals returns why requests were refused, each cause once. The cluster's
// absence is among them only if it still holds.
func (g *Gateway) Refusals() []*fault.Error {
	g.refusals.mu.Lock()
	absent, all := g.refusals.absent, slices.Clone(g.refusals.others)
	g.refusals.mu.Unlock()
	if absent {
		if _, err := g.upstream.locator.lookUp(api.AccessRequest{}); fault.IsAbsent(err) {
			all = append(all, g.explained(err))
		}
	}
	return all
}

// WriteStatus sends a Status, the one body whose message Terraform prints.
func WriteStatus(w http.ResponseWriter, code int, failure *fault.Error) {
	status := metav1.Status{
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure, Code: int32(code),
		Reason: metav1.StatusReason(strings.ReplaceAll(http.StatusText(code), " ", "")), Message: "kube-cred: " + failure.Message,
	}
	if failure.Hint != "" {
		status.Message += " (hint: " + failure.Hint + ")"
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(status) // the client may have left
}

// Notice is something that the user should know, and that failed no call.
func Notice(message, hint string) *fault.Error { return &fault.Error{Message: message, Hint: hint} }
