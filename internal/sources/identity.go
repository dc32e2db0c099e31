package sources

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Identity is what decides the result of each step. A step's cache key covers
// its own inputs and those of the logins before it, and nothing else: equal
// inputs share a result, whatever the target.
type Identity struct {
	// Helper, if set, comes before the logins.
	Helper *Helper
	// Logins is a chain, in which each builds on the one before. The first
	// input of the first should name the kind of login, such as "vault".
	Logins []Inputs
	Issue  Inputs
	// Discover is nil unless a [Discoverer] has the settings that it needs.
	Discover *Inputs
	// IssueFindsEndpoint says that [kube.Credential.Endpoint] will be filled in.
	IssueFindsEndpoint bool
	// InteractiveLogin says that the first login takes `kube-cred login`.
	InteractiveLogin bool
	// TypedLogin says that such a login asks for a password or code, and has no page to visit.
	TypedLogin bool
	// Shared is set if a person's one login also obtains other first logins than this.
	Shared *SharedLogin
	// PersonTimeout, if set, is how long that login waits for them.
	PersonTimeout time.Duration
	// LoginEnds is the end of a saved login, if known. After it a person is
	// needed, unless LoginMayRenew says that only its server can tell.
	LoginEnds     time.Time
	LoginMayRenew bool
	// Presumed says that nothing was set up, so the machine's own identity is
	// tried, which it may not have.
	Presumed bool
	// MemoryOnly keeps results off the disk although the identity has a
	// secret, for when that secret alone would not obtain them.
	MemoryOnly bool
	// Server tells this source's servers apart, so that a slow one cannot use
	// up the fetches that may be under way for another.
	Server string
	// LibraryEnv is the NAME=VALUE pairs that the source's library reads from its
	// process. Besides those, a step's process has only the proxy and CA variables.
	LibraryEnv []string
	// OwnProcess gives the steps a process with the caller's directory and whole
	// environment, for a library that may read any of it.
	OwnProcess bool
	// Origin says where the identity came from, such as "profile dev".
	Origin string
	// Location tells the target from others with its label, as a region does. It is not secret.
	Location string
	// Supplied is what the user gave, which a logout leaves.
	Supplied Supplied
	// Warnings are traps for doctor to point out, each with its fix.
	Warnings []string
}

// Supplied is a secret or a login that is not kube-cred's to end. It is zero if there is none.
type Supplied struct {
	What string `json:"what"`
	// HowToEnd is an instruction, such as "run `az logout`".
	HowToEnd string `json:"howToEnd"`
}

// SharedLogin is a person's login whose [Login.Renewal] obtains any of several
// first logins, each with tokens of its own.
type SharedLogin struct {
	// Inputs name the person's login.
	Inputs Inputs
	// Others are those first logins, less the identity's own.
	Others []Inputs
}

// Inputs are all that decides the result of one step.
type Inputs struct {
	// Offline says that the step uses no network, runs no program and looks
	// only through its Caller, so it can run inside the daemon.
	Offline bool
	// SpendsSecret says that the step may use up a single-use secret.
	SpendsSecret bool
	// MakesLease says that each run leaves something at the source, such as a lease.
	MakesLease bool
	// OpaqueToken says that the secret is a token of which only its issuer knows
	// the owner, so that another one may be another identity's.
	OpaqueToken bool

	encoded   []byte
	secrets   []string
	directory string
}

// Add adds settings, variables or file contents that decide the result.
func (in *Inputs) Add(values ...string) {
	in.encoded = binary.AppendUvarint(in.encoded, uint64(len(values)))
	for _, value := range values {
		in.encoded = append(binary.AppendUvarint(in.encoded, uint64(len(value))), value...)
	}
}

// AddEnv adds variables by name, and tells an empty one from an unset one.
func (in *Inputs) AddEnv(c *caller.Caller, names ...string) {
	for _, name := range names {
		if value, ok := c.LookupEnv(name); ok {
			in.Add(name, value)
		}
	}
}

// AddSecret adds a secret that suffices to obtain the result. Results are
// sealed with it and may then go to disk, and it is cut from every error.
//
// A sidecar keys on [Inputs.Owners] in place of secrets, so that a rotated one does
// not end a login. So also [Inputs.Add] where the secret came from.
func (in *Inputs) AddSecret(secret string) {
	if secret != "" {
		in.secrets = append(in.secrets, secret)
	}
}

// AddHelper records that the step runs a program whose insides are unknown. It
// is then keyed on all that the program gets: its environment and its directory.
func (in *Inputs) AddHelper(c *caller.Caller) {
	in.Add(c.HelperEnv()...)
	in.directory = c.HelperDir()
}

// Encoded returns an unambiguous encoding of all that was added, less secrets
// and the directory.
func (in *Inputs) Encoded() []byte { return in.encoded }

// Secrets returns what [Inputs.AddSecret] was given.
func (in *Inputs) Secrets() []string { return in.secrets }

// Owners tells whose each secret is, as far as the secret itself says: the subject
// of a JWT or a certificate, or the whole of an opaque token.
func (in *Inputs) Owners() (owners []string) {
	if in.OpaqueToken {
		return in.secrets
	}
	for _, secret := range in.secrets {
		owners = append(owners, kube.Credential{Token: secret, Certificate: secret}.Claims().Subject)
	}
	return owners
}

// Directory returns the one that [Inputs.AddHelper] added, if any.
func (in *Inputs) Directory() string { return in.directory }

// Include adds the inputs of other steps, with their secrets.
func (in *Inputs) Include(steps ...Inputs) {
	for _, step := range steps {
		in.Add(string(step.encoded))
		in.secrets = append(in.secrets, step.secrets...)
	}
}

// Equal reports whether both have the same inputs and secrets.
func (in *Inputs) Equal(other Inputs) bool {
	return bytes.Equal(in.encoded, other.encoded) && slices.Equal(in.secrets, other.secrets) && in.directory == other.directory
}
