package worker

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/self"
	"github.com/kube-cred/kube-cred/internal/target"
)

// Arg is the argument that makes kube-credd run [Main].
const Arg = "__worker"

// order and report cross a worker's pipes, never its arguments.
type order struct {
	ID int `json:"id"`
	// Job is nil in an order to cancel.
	Job      *Job      `json:"job,omitempty"`
	Deadline time.Time `json:"deadline,omitzero"`
}

type report struct {
	ID     int          `json:"id"`
	Result Result       `json:"result"`
	Err    *fault.Error `json:"err,omitempty"`
}

// Job is a step of a target, for a caller.
type Job struct {
	Spec target.Spec `json:"spec"`
	Step Step        `json:"step"`
	Env  []string    `json:"env"`
	Dir  string      `json:"dir"`
}

// Main is a worker process. When its input ends it cancels its steps, and lets
// them return: one may be saving a token that exists nowhere else.
func Main(stdin io.Reader, stdout io.Writer) error {
	debug.SetGCPercent(50)
	defer time.AfterFunc(idleTime/2, self.ReleaseCode).Stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // the daemon's death must not be ours
	lifetime, end := context.WithCancel(context.Background())
	var (
		steps   sync.WaitGroup
		mu      sync.Mutex
		cancels = map[int]context.CancelFunc{}
		reports = json.NewEncoder(stdout)
	)
	defer steps.Wait()
	defer end()
	for orders := json.NewDecoder(stdin); ; {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.New(fault.Usage, Arg+" is for the daemon's own use", "see `kube-cred help`")
		}
		mu.Lock()
		if cancel := cancels[o.ID]; cancel != nil {
			cancel()
		} else if o.Job != nil {
			ctx, cancel := context.WithDeadline(lifetime, o.Deadline)
			cancels[o.ID] = cancel
			steps.Go(func() {
				defer cancel()
				done := o.Job.run(ctx)
				mu.Lock()
				defer mu.Unlock()
				delete(cancels, o.ID)
				done.ID = o.ID
				_ = reports.Encode(done) // only a daemon that has gone cannot be told
			})
		}
		mu.Unlock()
	}
}

func (j *Job) run(ctx context.Context) (done report) {
	t, err := j.Spec.Build()
	if err == nil {
		c := caller.New(j.Env, j.Dir)
		c.Ignore(t.IgnoreEnv)
		done.Result, err = Here(ctx, c, t.Source, j.Step)
	}
	if err != nil {
		return report{Err: fault.From(err)}
	}
	return done
}
