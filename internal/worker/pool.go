package worker

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

const (
	// maxPerServer bounds the steps under way at one server. Others wait their turn.
	maxPerServer = 256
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
	mu        sync.Mutex
	processes map[string]*process
	servers   map[string]*server
}

type server struct {
	places chan struct{}
	users  int
}

// Run runs the job in the worker for the environment. ctx must have a deadline.
func (pool *Pool) Run(ctx context.Context, env Environment, serverName string, job Job) (Result, error) {
	places, leave := pool.placesAt(serverName)
	defer leave()
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	case <-ctx.Done():
		return Result{}, late(job)
	}
	key := env.key()
	p, err := pool.take(key, env)
	if err != nil {
		return Result{}, failed(job, err)
	}
	defer pool.release(key, p)
	return p.run(ctx, job)
}

func (pool *Pool) placesAt(name string) (places chan struct{}, leave func()) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if pool.servers == nil {
		pool.servers, pool.processes = map[string]*server{}, map[string]*process{}
	}
	s := pool.servers[name]
	if s == nil {
		s = &server{places: make(chan struct{}, maxPerServer)}
		pool.servers[name] = s
	}
	s.users++
	return s.places, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if s.users--; s.users == 0 {
			delete(pool.servers, name)
		}
	}
}

func (pool *Pool) take(key string, env Environment) (p *process, err error) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if p = pool.processes[key]; p == nil || !p.takesSteps() {
		if p, err = start(env); err != nil {
			return nil, err
		}
		pool.processes[key] = p
	}
	if p.users++; p.idle != nil {
		p.idle.Stop()
	}
	return p, nil
}

func (p *process) takesSteps() bool {
	select {
	case <-p.exited:
		return false
	default:
		return time.Since(p.started) < maxAge
	}
}

func (pool *Pool) release(key string, p *process) {
	pool.mu.Lock()
	defer pool.mu.Unlock()
	if p.users--; p.users > 0 {
		return
	}
	p.idle = time.AfterFunc(idleTime, func() {
		pool.mu.Lock()
		defer pool.mu.Unlock()
		if p.users > 0 {
			return
		}
		if p.stop(); pool.processes[key] == p {
			delete(pool.processes, key)
		}
	})
}

// Close ends the processes, and waits briefly for them. A later Run starts another.
func (pool *Pool) Close() {
	pool.mu.Lock()
	ending := slices.Collect(maps.Values(pool.processes))
	clear(pool.processes)
	pool.mu.Unlock()
	for _, p := range ending {
		p.stop()
	}
	giveUp := time.Now().Add(closeWait)
	for _, p := range ending {
		select {
		case <-p.exited:
		case <-time.After(time.Until(giveUp)):
		}
	}
}
