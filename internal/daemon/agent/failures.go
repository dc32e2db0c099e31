package agent

import (
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
)

// maxFailures is how many distinct errors are kept for each uid.
const maxFailures = 10

// failures keeps the latest errors, because a Terraform provider hides them.
type failures struct {
	mu sync.Mutex
	// latest is newest first.
	latest []failure
}

type failure struct {
	api.Failure
	uid int
}

func (f *failures) add(uid int, label string, err *fault.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	added := failure{api.Failure{Time: time.Now().UTC(), Target: label, Code: err.Code, Message: err.Message, Hint: err.Hint, Count: 1}, uid}
	kept := 1
	f.latest = slices.DeleteFunc(f.latest, func(old failure) bool {
		if old.uid != uid {
			return false
		}
		if old.Target == label && old.Message == err.Message {
			added.Count += old.Count
			return true
		}
		kept++
		return kept > maxFailures
	})
	f.latest = slices.Insert(f.latest[:min(len(f.latest), 100*maxFailures)], 0, added)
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
