package worker

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/self"
)

// windDown is what a step keeps of its time to say what it waited for.
const windDown = 500 * time.Millisecond

// process is the daemon's end of a worker.
type process struct {
	cmd     *exec.Cmd
	started time.Time
	// exited is closed once no more reports can come. exit then says why.
	exited chan struct{}
	exit   error

	sending sync.Mutex
	orders  *os.File

	mu      sync.Mutex
	lastID  int
	waiting map[int]chan report

	// These need Pool.mu.
	users int
	idle  *time.Timer
}

func start(env Environment) (*process, error) {
	program, err := self.Path()
	if err != nil {
		return nil, err
	}
	input, orders, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	p := &process{started: time.Now(), orders: orders, exited: make(chan struct{}), waiting: map[int]chan report{}}
	// A session of its own keeps it from the terminal and its signals.
	p.cmd = &exec.Cmd{Path: program, Args: []string{"kube-credd", Arg}, Env: env.variables, Dir: env.dir, Stdin: input, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	reports, err := p.cmd.StdoutPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		_ = orders.Close()
		return nil, err
	}
	go p.read(reports)
	return p, nil
}

func (p *process) read(from io.Reader) {
	defer close(p.exited)
	for reports := json.NewDecoder(from); ; {
		var done report
		if reports.Decode(&done) != nil {
			break
		}
		p.mu.Lock()
		if waiter := p.waiting[done.ID]; waiter != nil {
			waiter <- done
		}
		p.mu.Unlock()
	}
	p.stop()
	p.exit = cmp.Or(p.cmd.Wait(), io.ErrUnexpectedEOF)
}

// stop lets the process end by itself.
func (p *process) stop() { _ = p.orders.Close() }

// kill is for a process that has stopped reading.
func (p *process) kill() { _ = p.cmd.Process.Kill() }

func (p *process) send(o order) {
	p.sending.Lock()
	defer p.sending.Unlock()
	_ = p.orders.SetWriteDeadline(time.Now().Add(10 * time.Second))
	if errors.Is(json.NewEncoder(p.orders).Encode(o), os.ErrDeadlineExceeded) {
		p.kill()
	} // any other failure shows as its exit
}

func (p *process) run(ctx context.Context, job Job) (Result, error) {
	answer := make(chan report, 1)
	p.mu.Lock()
	p.lastID++
	id := p.lastID
	p.waiting[id] = answer
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.waiting, id)
	}()

	deadline, _ := ctx.Deadline()
	p.send(order{ID: id, Job: &job, Deadline: deadline.Add(-windDown)})
	select {
	case done := <-answer:
		if done.Err != nil {
			return Result{}, done.Err
		}
		return done.Result, nil
	case <-p.exited:
		return Result{}, failed(job, p.exit)
	case <-ctx.Done():
		p.send(order{ID: id})
		return Result{}, late(job)
	}
}

func failed(job Job, err error) error {
	return fault.Wrap(fault.Other, err, "the process for the "+string(job.Step.Kind)+" step failed", "try again; check this machine's memory and process limits")
}

func late(job Job) error {
	return fault.New(fault.Unavailable, job.Spec.Source+" did not answer in time", "check the network and HTTPS_PROXY, or raise KUBE_CRED_TIMEOUT")
}
