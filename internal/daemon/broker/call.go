package broker

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kube-cred/kube-cred/internal/cache"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/execcred"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// maxReplans bounds how often one call starts over because its files changed.
const maxReplans = 3

// Call is one caller's request for a planned target.
type Call struct {
	*Plan
	// Caller is only ever copied. Entries keep it for refreshing.
	Caller *caller.Caller
	Exec   execcred.Request
	// Timeout is the caller's own.
	Timeout time.Duration
	// Began is how recent an answer must be to count as made for this call.
	Began time.Time
	// Foreground is set if the target's helper program is to run in the caller's process.
	Foreground Foreground
	// Receipt, if set, is filled in by [Broker.Credential].
	Receipt *Receipt
}

// Foreground runs a program in the caller's process and returns its output. It
// fails with [cache.ErrAbandoned] if the caller has left.
type Foreground func(ctx context.Context, program, environ []string) (string, error)

func (call Call) caller() *caller.Caller {
	c := call.Caller.Fresh()
	c.Ignore(call.Target.IgnoreEnv)
	return c
}

func noteCallerExit(run Foreground) (watched Foreground, left func() bool) {
	var gone atomic.Bool
	return func(ctx context.Context, program, environ []string) (string, error) {
		output, err := run(ctx, program, environ)
		gone.Store(errors.Is(err, cache.ErrAbandoned))
		return output, err
	}, gone.Load
}

// errChanged says that the caller's files changed around a step, so its result
// may be another identity's.
var errChanged = fmt.Errorf("the files that decide the identity have changed: %w", cache.ErrAbandoned)

// withReplan runs work, and again with the caller's present identity whenever a
// fetch that it waited for was abandoned, unless by this very caller.
func withReplan[T any](ctx context.Context, b *Broker, call Call, work func(Call) (T, error)) (T, error) {
	left := func() bool { return false }
	if call.Foreground != nil {
		call.Foreground, left = noteCallerExit(call.Foreground)
	}
	for changes := 0; ; {
		value, err := withAnswer(ctx, b, call, work)
		if !errors.Is(err, cache.ErrAbandoned) || left() {
			return value, err
		}
		if errors.Is(err, errChanged) {
			if changes++; changes > maxReplans {
				return value, fault.New(fault.Other, "the files that decide the identity change with every fetch", "do not --watch a file that the helper rewrites each time")
			}
		}
		if call.Plan, err = b.Plan(call.Caller.Fresh(), call.Target); err != nil {
			return value, err
		}
	}
}
