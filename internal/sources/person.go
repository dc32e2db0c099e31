package sources

import (
	"context"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Person is the user at a terminal. A source has one of two uses for them:
//
//   - A login that the daemon keeps sets [Identity.InteractiveLogin], and is made by
//     the Login step from [LoginRequest.Person].
//   - A login that is kept in another tool's files is a [SavedLogin].
//
// Either way, the error for lack of it is about [fault.InteractiveLogin]. That is all that
// `login`, kubectl's prompt and `clusters` go by.
type Person interface {
	// Ask shows the prompt and returns the trimmed answer.
	Ask(ctx context.Context, prompt string) (string, error)
	// AskSecret does not show the answer, and keeps its spaces.
	AskSecret(ctx context.Context, prompt string) (string, error)
	// AtTerminal reports whether a question that they need not answer may be asked.
	AtTerminal() bool
	// Tell shows one line.
	Tell(text string)
	// HasBrowser reports whether Visit opens one on this machine.
	HasBrowser() bool
	// Visit shows the address, and opens it if there is a browser.
	Visit(ctx context.Context, url string) error
	// Run gives the terminal to a program, with the caller's variables.
	Run(ctx context.Context, argv ...string) error
}

// SavedLogin is a person's login that stays in files which Identify reads.
type SavedLogin struct {
	// Name is shown to the person, such as "the SSO session work".
	Name string
	// Key is the same for all targets that share the login.
	Key string
	// Make obtains the login and saves it.
	Make func(ctx context.Context, person Person) error
	// End is set if there is one that Make saved. It removes the login even if
	// the issuer could not be told, which unrevoked then explains.
	End func(ctx context.Context) (unrevoked, err error)
	// SharedWith names the other programs that End logs out.
	SharedWith string
	// Supplied is set if there is one that another program saved, and the identity does not tell of it.
	Supplied Supplied
}

// LoginSaver is a source whose identity may rest on a [SavedLogin].
type LoginSaver interface {
	// SavedLogin returns nil if this caller's does not. It uses no network.
	SavedLogin(c *caller.Caller) *SavedLogin
}
