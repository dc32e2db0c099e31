package sources

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Helper is a program of the user's that prints the secret with which a source
// begins, such as AWS keys. The steps after it are keyed on its answer, and not
// on the caller, so callers who get the same answer share what follows from it.
// The first login gets the answer as its [LoginRequest.Parent].
type Helper struct {
	// Inputs decide the answer. They include [Inputs.AddHelper].
	Inputs Inputs
	// Command is the program and its arguments. Env adds to the caller's variables.
	Command, Env []string
	// Hint says what to do when it fails.
	Hint string
	// Prompts says that with a terminal it may succeed where it failed without.
	Prompts bool
	// EveryCall keeps the answer from being cached.
	EveryCall bool
	// Parse reads its output, and quotes none of it.
	Parse func(output []byte) (Login, error)
}

// Run runs the program with no terminal.
func (h *Helper) Run(ctx context.Context, c *caller.Caller) (Login, error) {
	output, err := c.RunHelper(ctx, h.Command, h.Env, h.Hint)
	switch {
	case h.Prompts && fault.Is(err, fault.LoginRequired):
		return Login{}, fault.From(err).Of(fault.InteractiveLogin)
	case h.Prompts && fault.Is(err, fault.Unavailable):
		return Login{}, fault.New(fault.Unavailable, err.Error(), "if it waits for you, "+fault.LoginHint+"; otherwise raise KUBE_CRED_TIMEOUT")
	case err != nil:
		return Login{}, err
	}
	return h.Parse(output)
}
