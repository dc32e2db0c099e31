// Package sources is the contract between the daemon and the places that
// credentials come from. A source has four steps: identify, log in, issue and
// discover. It knows no cache, keeps nothing between steps and never retries a
// request that may have taken effect.
//
// Identify runs in the daemon. The other steps run in a worker process, beside
// other callers' steps, unless [Inputs.Offline] is set. All of them look at the
// caller only through the [caller.Caller].
//
// Errors are [fault.Error] values and quote no secret. Only a service's own reply
// may be given a code other than [fault.Unavailable]: see package remote.
package sources

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Definition describes a source to the parser, the help and the config schema.
type Definition struct {
	Name    string
	Summary string
	// Examples are whole command lines.
	Examples []string
	New      func() Source
	// FindName is for a source whose name may follow flags, as another tool's
	// command line has it. It returns where the name stands, or -1.
	FindName func(args []string) int
	// Convert is for a source that replaces other tools in a kubeconfig.
	Convert Converter
	// AfterVersion1 marks a source that version 1 lacked. A user's target of the same
	// name wins over it.
	AfterVersion1 bool
	// StoresEndpoint says that the credential may come with its endpoint.
	StoresEndpoint bool
	// ShortenHint says how to get a shorter life, where the user decides it.
	ShortenHint string
	// Search is for a source whose clusters `kube-cred clusters` can find.
	Search func() Search
	// SavedLogins lists those that any of its targets could have, for `logout --all`.
	SavedLogins func(c *caller.Caller) []*SavedLogin
}

// Source is one source with its settings. Once validated it is used from many
// goroutines and must not change.
type Source interface {
	// Flags binds the settings. Their names are also the config file's keys.
	Flags(fs *pflag.FlagSet)
	// Validate checks the settings against each other, without I/O.
	Validate() error
	// Identify names what decides whose credential this is. It uses no
	// network, runs no program, and looks only through c. It need not be
	// fast: its result is reused until something that it looked at changes.
	Identify(c *caller.Caller) (Identity, error)
	// Issue turns the last login, which is zero if there is none, into a
	// credential. After [fault.LoginRequired] a cached login is made anew, and
	// this step tried once more. Only an error about [fault.EndedLogin] drops it.
	Issue(ctx context.Context, c *caller.Caller, login Login) (kube.Credential, error)
}

// Authenticator is a source whose [Identity] has logins.
type Authenticator interface {
	Login(ctx context.Context, c *caller.Caller, req LoginRequest) (Login, error)
}

// LoginRequest asks for one of [Identity.Logins].
type LoginRequest struct {
	// Stage indexes [Identity.Logins].
	Stage int `json:"stage"`
	// Parent is the login of the stage before, or the helper's answer.
	Parent Login `json:"parent"`
	// Previous is this stage's ageing but still valid login, to be renewed or
	// replaced. A source that can do neither returns it as it is.
	Previous *Login `json:"previous,omitempty"`
	// Renewal is the latest [Login.Renewal]. No other step has it meanwhile. The
	// new login must carry its successor, or it again. Only an error about
	// [fault.EndedLogin] drops it.
	Renewal string `json:"renewal,omitempty"`
	// RenewalMethod is the latest [Login.RenewalMethod].
	RenewalMethod string `json:"renewalMethod,omitempty"`
	// RenewOnly says that the caller's files cannot be read just now, so nothing
	// but Previous may be used.
	RenewOnly bool `json:"renewOnly,omitempty"`
	// Person is set only in the caller's own process, and only for stage 0.
	Person Person `json:"-"`
}

// Discoverer is a source that looks up its cluster's endpoint in a step of its
// own. A cluster that is absent or still being created is [fault.NotFound].
type Discoverer interface {
	Discover(ctx context.Context, c *caller.Caller, login Login) (kube.Endpoint, error)
}

// Revoker is a source that can take back what it obtained.
type Revoker interface {
	// Revoke ends the leases, and the login unless the user supplied it. It may
	// return [ErrIrrevocable].
	Revoke(ctx context.Context, c *caller.Caller, login Login, leases []string) error
}

// ErrIrrevocable says that a login's issuer offers no way to end it.
var ErrIrrevocable = errors.New("its issuer cannot revoke it")

// Dialect is a source that accepts another tool's command line.
type Dialect interface {
	// Translate rewrites the arguments, less the source's name, as plain
	// flags. fs has every flag that the target accepts.
	Translate(args []string, fs *pflag.FlagSet) ([]string, error)
}

// Presenter is a source with output settings of its own.
type Presenter interface {
	// Present returns what to print for the ExecCredential document.
	Present(execCredential []byte) ([]byte, error)
}

// Plugin is a source that is itself an exec credential plugin. A personal
// daemon has the caller run it, so that its prompts work, in place of Issue.
type Plugin interface {
	// Command returns the program, by its full path, and its arguments.
	Command(c *caller.Caller) ([]string, error)
}
