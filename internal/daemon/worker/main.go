package worker

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"runtime/debug"
	"sync"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// Arg is the argument that makes kube-credd run [Main].
const Arg = "__worker"

// order and report cross a worker's pipes, never its arguments. They are in gob,
// since JSON would change a path or a variable that is not UTF-8.
type order struct {
	ID int
	// Without a Job, the order cancels the step of that ID. If there is none, it
	// gets an empty report, which shows that the worker is alive.
	Job      *Job
	Deadline time.Time
}

type report struct {
	ID            int
	Result        Result
	Err           *fault.Error
	OtherIdentity bool
}

// Main is a worker process. When its input ends it cancels its steps, and lets
// them return: one may be saving a token that exists nowhere else.
func Main(stdin io.Reader, stdout io.Writer) error {
	debug.SetGCPercent(50)
	sys.SurviveBrokenPipes() // the daemon's death must not be ours
	// A shutdown signals every process at once, and this one may be renewing a login.
	_, release := sys.UntilStopped(context.Background())
	defer release()
	lifetime, end := context.WithCancel(context.Background())
	var (
		steps   sync.WaitGroup
		mu      sync.Mutex
		cancels = map[int]context.CancelFunc{}
		reports = gob.NewEncoder(stdout)
	)
	defer steps.Wait()
	defer end()
	for orders := gob.NewDecoder(stdin); ; {
		var o order
		if err := orders.Decode(&o); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fault.New(fault.Usage, Arg+" is for the daemon's own use", "see `kube-cred help`")
		}
		mu.Lock()
		switch cancel := cancels[o.ID]; {
		case cancel != nil:
			cancel()
		case o.Job == nil:
			_ = reports.Encode(report{ID: o.ID}) // only a daemon that has gone cannot be told
		default:
			ctx, cancel := context.WithDeadline(lifetime, o.Deadline)
			cancels[o.ID] = cancel
			steps.Go(func() {
				defer cancel()
				done := o.Job.run(ctx)
				mu.Lock()
				defer mu.Unlock()
				delete(cancels, o.ID)
				done.ID = o.ID
				_ = reports.Encode(done)
			})
		}
		mu.Unlock()
	}
}
