// Package fault defines the errors that reach users: a cause, a fix and an
// exit code. The plugin links it, so it imports nothing that slows start-up.
package fault

import "errors"

// Code is a process exit status. A Terraform provider shows its user nothing
// else, so each code stands for one cause.
type Code uint8

// The exit codes are part of the public contract.
const (
	Other         Code = 1 // anything else
	Usage         Code = 2 // bad flags or config, unknown target
	NoDaemon      Code = 3 // daemon unreachable, or gateway port taken
	LoginRequired Code = 4 // no login found, or it expired
	Refused       Code = 5 // refused by the source or by our policy
	Unavailable   Code = 6 // source unreachable or failing
	NotFound      Code = 7 // no such secret, field, role, file or cluster
)

// Subject is what an error is about. The values cross the socket.
type Subject uint8

const (
	// Requested is the credential or endpoint that was asked for.
	Requested Subject = iota
	// Login is the way to it. Such an error says nothing of the cluster.
	Login
	// EndedLogin is a login that its own issuer has declared dead.
	EndedLogin
	// UnknownWord is a command line that names no source, and may mean a command.
	UnknownWord
	// InteractiveLogin is a login that `kube-cred login` can make.
	InteractiveLogin
)

// LoginHint may be part of any hint. A personal daemon puts the whole command in its place.
const LoginHint = "run `kube-cred login` with this target in a terminal"

// Error says what failed and what to do next. Neither text may hold a secret:
// both are logged, shown by status and sent to a sidecar's jobs.
type Error struct {
	Code    Code   `json:"code"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`
	// Final marks an attempt that does harm when repeated with the same
	// inputs, such as a refused AppRole login. The daemon remembers the error
	// instead of trying again.
	Final bool `json:"final,omitempty"`
	// About is set where the code alone would mislead.
	About Subject `json:"about,omitempty"`

	cause error
}

// New returns an error with its fix.
func New(code Code, message, hint string) *Error {
	return &Error{Code: code, Message: message, Hint: hint}
}

// Wrap is [New] with the cause's text appended. The cause must be known to
// quote no secret.
func Wrap(code Code, cause error, message, hint string) *Error {
	return &Error{Code: code, Message: message + ": " + cause.Error(), Hint: hint, cause: cause}
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return e.cause }

// From flattens a non-nil error. It keeps the whole chain's text, and takes
// the code and hint from the outermost [Error] in it.
func From(err error) *Error {
	flat := Error{Code: Other}
	if e, ok := errors.AsType[*Error](err); ok {
		flat = *e
	}
	flat.Message, flat.cause = err.Error(), err
	return &flat
}

// Is reports whether err carries the code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

// Of returns the error as being about the subject.
func (e *Error) Of(subject Subject) *Error {
	e.About = subject
	return e
}

// IsAbout reports whether err has the subject.
func IsAbout(err error, subject Subject) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.About == subject
}

// IsAbsent reports whether err says that there is no cluster yet.
func IsAbsent(err error) bool { return Is(err, NotFound) && IsAbout(err, Requested) }

// IsOutage reports whether err is a failure to get an answer, and not a refusal.
func IsOutage(err error) bool {
	if err == nil {
		return false
	}
	code := From(err).Code
	return code == Unavailable || code == Other
}

// Report is the error as it appears on stderr.
func (e *Error) Report() string {
	report := "kube-cred: " + e.Message + "\n"
	if e.Hint != "" {
		report += "kube-cred: hint: " + e.Hint + "\n"
	}
	return report
}
