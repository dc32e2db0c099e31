package broker

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// helpers remembers what ties together the runs of helper programs.
type helpers struct {
	mu sync.Mutex
	// answers are the latest, by the first login of the plan that has none yet.
	answers map[cache.Name]*helperAnswer
	// programs are by their key less the directory.
	programs map[cache.Name]*program
}

type helperAnswer struct {
	answer sources.Login
	// login is the first that follows from it.
	login cache.Name
}

// program is one helper with one environment, in any directory.
type program struct {
	// prompting is held by the one run that has a terminal.
	prompting chan struct{}
	workedIn  string
	lastRun   time.Time
}

// use notes the answer that a plan's helper gave, and returns the plan for it.
func (h *helpers) use(p *Plan, answer sources.Login) *Plan {
	answered := p.with(answer)
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.answers == nil || len(h.answers) >= cache.MaxEntries {
		h.answers = map[cache.Name]*helperAnswer{}
	}
	h.answers[p.logins[0].key.Name] = &helperAnswer{answer, answered.logins[0].key.Name}
	return answered
}

// lastPlan returns the plan for the helper's latest answer, or nil.
func (h *helpers) lastPlan(p *Plan) *Plan {
	if p.Identity.Helper == nil {
		return nil
	}
	h.mu.Lock()
	inUse := h.answers[p.logins[0].key.Name]
	h.mu.Unlock()
	if inUse == nil {
		return nil
	}
	return p.with(inUse.answer)
}

// runHelper runs a step that is keyed on its directory. Runs that may prompt
// take turns, so the second finds the session that the first made.
func runHelper[T any](ctx context.Context, b *Broker, call Call, key stepKey, inForeground bool, run func(inForeground bool) (T, error)) (done T, err error) {
	h := &b.helpers
	h.mu.Lock()
	if h.programs == nil || len(h.programs) >= cache.MaxEntries {
		h.programs = map[cache.Name]*program{}
	}
	p := cmp.Or(h.programs[key.anyDirectory], &program{prompting: make(chan struct{}, 1)})
	h.programs[key.anyDirectory], p.lastRun = p, time.Now()
	h.mu.Unlock()

	if inForeground && call.Exec.Interactive {
		select {
		case p.prompting <- struct{}{}:
			defer func() { <-p.prompting }()
		case <-ctx.Done():
			return done, cache.ErrAbandoned
		}
	}
	done, err = run(inForeground)

	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case err == nil:
		p.workedIn = key.directory
	case p.workedIn != "" && p.workedIn != key.directory && !errors.Is(err, cache.ErrAbandoned):
		failure := fault.From(err)
		failure.Hint = strings.TrimPrefix(failure.Hint+"; it worked in "+p.workedIn+", and each directory runs it anew: if its answer is the same everywhere, add --ignore-env PWD", "; ")
		err = failure
	}
	return done, err
}

// dropHelperAnswers drops those that the plan's target got anywhere, and those
// that its helper gave in other directories, for whichever target.
func (b *Broker) dropHelperAnswers(p *Plan) {
	if p.Identity.Helper == nil {
		return
	}
	for _, entry := range b.cache.List() {
		other := entry.Asker.(*Call)
		sameHelper := p.helper.directory != "" && other.helper.anyDirectory == p.helper.anyDirectory
		if entry.Name == other.helper.key.Name && (sameHelper || other.about.Group == p.about.Group) {
			b.cache.Drop(other.helper.key, nil)
		}
	}
}

// sweep lets go of the answers from which nothing cached follows.
func (h *helpers) sweep(c *cache.Cache[result]) {
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.answers, func(_ cache.Name, inUse *helperAnswer) bool {
		_, cached := c.Peek(inUse.login)
		left := time.Until(inUse.answer.Expires)
		return !cached && (left <= 0 || left > maxMargin) // within its login's margin, a credential may remain
	})
	maps.DeleteFunc(h.programs, func(_ cache.Name, p *program) bool { return time.Since(p.lastRun) > 24*time.Hour })
}
