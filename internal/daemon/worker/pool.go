package worker

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxPerServer bounds the steps under way at one server. Others wait for a place.
	maxPerServer = 256
	// maxProcesses bounds the workers. A server that has no step under way may
	// use spareProcesses more, so that one which hangs cannot hold up the others.
	maxProcesses   = 8
	spareProcesses = 8
	// maxTries is how many workers one step may lose.
	maxTries = 3
	// idleTime lets the steps of one call share a process.
	idleTime = 500 * time.Millisecond
	// maxAge is how long a busy process takes new steps. Its successor reads
	// the system's CAs again.
	maxAge = 5 * time.Minute
	// closeWait is how long a closing pool waits for its processes.
	closeWait = time.Second
)

// Pool starts and ends worker processes. The zero value is ready.
type Pool struct {
	mu sync.Mutex
	// current is the process that takes each environment's steps. live also has
	// those that are retired or ending.
	current map[string]*process
	live    map[*process]struct{}
	// steps counts those under way at each server.
	steps map[string]int
	// freed is closed when a step or a process ends, if anyone waits for that.
	freed chan struct{}
}

// Run runs the job in the worker for the environment, and in another if that one
// is lost and a second try is safe. ctx must have a deadline.
func (pool *Pool) Run(ctx context.Context, env Environment, server string, job Job) (Result, error) {
	for try := 1; ; try++ {
		result, err := pool.runOnce(ctx, env, server, job)
		loss, wasLost := errors.AsType[lost](err)
		if !wasLost {
			return result, err
		}
		if try == maxTries || loss.sent && !job.Idempotent {
			return result, failed(job, loss.cause)
		}
	}
}

func (pool *Pool) runOnce(ctx context.Context, env Environment, server string, job Job) (Result, error) {
	key := env.key()
	for {
		p, freed, err := pool.take(key, env, server)
		if err != nil {
			return Result{}, failed(job, err)
		}
		if p != nil {
			defer pool.release(p, server)
			return p.run(ctx, job)
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return Result{}, late(job)
		}
	}
}

// take returns the environment's process, or else what to wait for before asking again.
func (pool *Pool) take(key string, env Environment, server string) (p *process, freed <-chan struct{}, err error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.live == nil {
		pool.current, pool.live, pool.steps = map[string]*process{}, map[*process]struct{}{}, map[string]int{}
	}
	limit := maxProcesses
	if pool.steps[server] == 0 {
		limit += spareProcesses
	}
	switch p = pool.current[key]; {
	case pool.steps[server] >= maxPerServer:
		return nil, pool.nextFreed(), nil
	case p != nil && p.takesSteps():
	case len(pool.live) >= limit:
		pool.retireIdle()
		return nil, pool.nextFreed(), nil
	default:
		if p, err = start(env, pool.remove); err != nil {
			return nil, nil, err
		}
		pool.current[key], pool.live[p] = p, struct{}{}
	}
	pool.steps[server]++
	if p.users++; p.idle != nil {
		p.idle.Stop()
	}
	return p, nil, nil
}

func (pool *Pool) release(p *process, server string) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	defer pool.wake()
	if pool.steps[server]--; pool.steps[server] == 0 {
		delete(pool.steps, server)
	}
	if p.users--; p.users > 0 {
		return
	}
	if !p.takesSteps() {
		pool.retire(p)
		return
	}
	p.idle = time.AfterFunc(idleTime, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if p.users == 0 {
			pool.retire(p)
		}
	})
}

func (pool *Pool) remove(p *process) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	delete(pool.live, p)
	pool.retire(p)
	pool.wake()
}

// Close ends the processes, and waits briefly for them. A later Run starts another.
func (pool *Pool) Close() {
	pool.mu.Lock()
	ending := slices.Collect(maps.Keys(pool.live))
	for _, p := range ending {
		pool.retire(p)
	}
	pool.mu.Unlock()
	giveUp := time.Now().Add(closeWait)
	for _, p := range ending {
		select {
		case <-p.exited:
		case <-time.After(time.Until(giveUp)):
		}
	}
}

// The methods below need Pool.mu.

func (pool *Pool) retire(p *process) {
	maps.DeleteFunc(pool.current, func(_ string, other *process) bool { return other == p })
	p.stop()
}

func (pool *Pool) retireIdle() {
	for _, p := range pool.current {
		if p.users == 0 {
			pool.retire(p)
		}
	}
}

func (pool *Pool) nextFreed() <-chan struct{} {
	if pool.freed == nil {
		pool.freed = make(chan struct{})
	}
	return pool.freed
}

func (pool *Pool) wake() {
	if pool.freed != nil {
		close(pool.freed)
		pool.freed = nil
	}
}
