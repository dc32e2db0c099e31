package agent

import (
	"slices"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// maxFailures is how many distinct errors are kept for each uid.
const maxFailures = 10

// failures keeps the latest errors, because a Terraform provider hides them.
type failures struct {
	mu sync.Mutex
	// latest is newest first.
	latest []Failure
}

func (f *failures) add(uid int, label string, err *fault.Error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	added := Failure{Time: time.Now().UTC(), Target: label, Code: err.Code, Message: err.Message, Hint: err.Hint, Count: 1, uid: uid}
	kept := 1
	f.latest = slices.DeleteFunc(f.latest, func(old Failure) bool {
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

func (f *failures) list(visible func(uid int) bool) []Failure {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.DeleteFunc(append([]Failure{}, f.latest...), func(failure Failure) bool { return !visible(failure.uid) })
}
