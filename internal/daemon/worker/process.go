package worker

import (
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

const (
	// windDown is what a step keeps of its time to say what it waited for.
	windDown = 500 * time.Millisecond
	// A worker answers its first ping within startWait and any other within
	// pingWait, or is stuck.
	startWait = 10 * time.Second
	pingWait  = 2 * time.Second
	// exitWait lets a worker that was told to end finish saving a token.
	exitWait = time.Minute
)

var errStuck = errors.New("it stopped answering")

// lost is a step that its worker did not report on.
type lost struct {
	cause error
	// sent says that the step may have begun.
	sent bool
}

func (l lost) Error() string { return l.cause.Error() }

// process is the daemon's end of a worker.
type process struct {
	cmd     *exec.Cmd
	started time.Time
	kill    func()
	// exited is closed once no more reports can come. exit then says why.
	exited chan struct{}
	exit   error
	// running is set by its first report, overdue by a missed deadline, and stuck by a missed ping.
	running, overdue, stuck atomic.Bool

	sending sync.Mutex
	input   *os.File
	orders  *gob.Encoder

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan report

	// These need Pool.mu.
	users int
	idle  *time.Timer
}

// start calls onExit once the process has gone.
func start(env Environment, onExit func(*process)) (*process, error) {
	cmd, err := sys.SelfCommand(Arg)
	if err != nil {
		return nil, err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	p := &process{cmd: cmd, started: time.Now(), input: input, orders: gob.NewEncoder(input), exited: make(chan struct{}), waiting: map[int]chan report{}}
	cmd.Env, cmd.Dir, cmd.Stdin = env.variables, env.dir, stdin
	var release func()
	reports, err := p.cmd.StdoutPipe()
	if err == nil {
		p.kill, release, err = sys.StartUnattended(cmd)
	}
	if err != nil {
		_ = input.Close()
		return nil, err
	}
	go func() {
		p.read(reports)
		release()
		onExit(p)
	}()
	return p, nil
}

func (p *process) read(from io.Reader) {
	defer close(p.exited)
	for reports := gob.NewDecoder(from); ; {
		var done report
		if reports.Decode(&done) != nil {
			break
		}
		p.running.Store(true)
		p.mu.Lock()
		if waiter := p.waiting[done.ID]; waiter != nil {
			waiter <- done
			delete(p.waiting, done.ID)
		}
		p.mu.Unlock()
	}
	p.stop()
	p.exit = cmp.Or(p.cmd.Wait(), io.ErrUnexpectedEOF)
}

func (p *process) takesSteps() bool {
	select {
	case <-p.exited:
		return false
	default:
		return !p.overdue.Load() && !p.stuck.Load() && time.Since(p.started) < maxAge
	}
}

// stop lets the process end by itself, and kills one that does not.
func (p *process) stop() {
	if p.input.Close() != nil { // it was told before
		return
	}
	wait := exitWait
	if p.stuck.Load() {
		wait = 0
	}
	go func() {
		select {
		case <-p.exited:
		case <-time.After(wait):
			p.kill()
		}
	}()
}

func (p *process) send(o order) {
	p.sending.Lock()
	defer p.sending.Unlock()
	defer time.AfterFunc(10*time.Second, p.kill).Stop() // not every system's pipes take a deadline
	_ = p.orders.Encode(o)                              // a failure shows as its exit
}

// ask sends an order, and returns its id and where its report will arrive.
func (p *process) ask(o order) (id int, answer <-chan report) {
	reported := make(chan report, 1)
	p.mu.Lock()
	p.lastID++
	o.ID, p.waiting[p.lastID] = p.lastID, reported
	p.mu.Unlock()
	p.send(o)
	return o.ID, reported
}

// ping fails unless the process reads its orders.
func (p *process) ping(ctx context.Context) error {
	wait := startWait
	if p.running.Load() {
		wait = pingWait
	}
	_, answer := p.ask(order{})
	select {
	case <-answer:
		return nil
	case <-p.exited:
		return p.exit
	case <-time.After(wait):
		p.stuck.Store(true)
		return errStuck
	case <-ctx.Done():
		return ctx.Err()
	}
}

// run fails with [lost] if the process dies or sticks. It is pinged first, so
// that a step which cannot be repeated is never sent to one that is stuck already.
func (p *process) run(ctx context.Context, job Job) (Result, error) {
	if err := p.ping(ctx); ctx.Err() != nil {
		return Result{}, p.gaveUp(ctx, job)
	} else if err != nil {
		return Result{}, lost{cause: err}
	}
	deadline, _ := ctx.Deadline()
	id, answer := p.ask(order{Job: &job, Deadline: deadline.Add(-windDown)})
	for {
		select {
		case done := <-answer:
			return done.outcome()
		case <-p.exited:
			if len(answer) == 0 {
				return Result{}, lost{p.exit, true}
			}
		case <-ctx.Done():
			p.send(order{ID: id})
			return Result{}, p.gaveUp(ctx, job)
		case <-time.After(pingWait):
			// Any other step's result may exist nowhere else, and is waited for.
			if errors.Is(p.ping(ctx), errStuck) && job.Idempotent {
				p.send(order{ID: id})
				return Result{}, lost{errStuck, true}
			}
		}
	}
}

// gaveUp retires a process that missed a step's deadline, which a healthy one
// reports a little earlier. A test's is too short to show anything.
func (p *process) gaveUp(ctx context.Context, job Job) error {
	if errors.Is(ctx.Err(), context.DeadlineExceeded) && job.Step.Kind != Test {
		p.overdue.Store(true)
	}
	return late(job)
}

func (r report) outcome() (Result, error) {
	switch {
	case r.OtherIdentity:
		return Result{}, ErrOtherIdentity
	case r.Err != nil:
		return Result{}, r.Err
	}
	return r.Result, nil
}

func failed(job Job, err error) error {
	return fault.Wrap(fault.Other, err, "the process for the "+string(job.Step.Kind)+" step failed", "try again; check this machine's memory and process limits")
}

func late(job Job) error {
	return fault.New(fault.Unavailable, job.Spec.Source+" did not answer in time", "check the network and HTTPS_PROXY, or raise KUBE_CRED_TIMEOUT")
}
