package sources

import (
	"encoding/binary"

	"github.com/kube-cred/kube-cred/internal/caller"
)

// Identity is what decides the result of each step. A step's cache key covers
// its own inputs and those of the logins before it, and nothing else: equal
// inputs share a result, whatever the target.
type Identity struct {
	// Logins is a chain, in which each builds on the one before. The first
	// input of the first should name the kind of login, such as "vault".
	Logins []Step
	Issue  Step
	// Discover is nil unless a [Discoverer] has the settings that it needs.
	Discover *Step
	// IssueFindsEndpoint says that [Credential.Endpoint] will be filled in.
	IssueFindsEndpoint bool
	// NeedsPerson says that the first login takes `kube-cred login`.
	NeedsPerson bool
	// MemoryOnly keeps results off the disk although the identity has a
	// secret, for when that secret alone would not obtain them.
	MemoryOnly bool
	// Origin says where the identity came from, such as "profile dev".
	Origin string
	// Warnings are traps for doctor to point out, each with its fix.
	Warnings []string
}

// Step collects the inputs of one step.
type Step struct {
	// Offline says that the step uses no network, runs no program and looks
	// only through its Caller, so it can run inside the daemon.
	Offline bool

	inputs  []byte
	secrets []string
	opaque  bool
}

// Add adds settings, variables or file contents that decide the result.
func (s *Step) Add(values ...string) {
	s.inputs = binary.AppendUvarint(s.inputs, uint64(len(values)))
	for _, value := range values {
		s.inputs = append(binary.AppendUvarint(s.inputs, uint64(len(value))), value...)
	}
}

// AddEnv adds variables by name, and tells an empty one from an unset one.
func (s *Step) AddEnv(c *caller.Caller, names ...string) {
	for _, name := range names {
		if value, ok := c.LookupEnv(name); ok {
			s.Add(name, value)
		}
	}
}

// AddSecret adds a secret that suffices to obtain the result. Results are
// sealed with it and may then go to disk, and it is cut from every error.
//
// A sidecar leaves secrets out of its keys, so that a rotated token file does
// not end a login. So also [Step.Add] where the secret came from.
func (s *Step) AddSecret(secret string) {
	if secret != "" {
		s.secrets = append(s.secrets, secret)
	}
}

// AddHelper records that the step runs a program whose insides are unknown. It
// is then keyed on [caller.Caller.HelperEnv], and its child gets only that.
func (s *Step) AddHelper(c *caller.Caller) {
	s.opaque = true
	s.Add(c.HelperEnv()...)
}

// Inputs returns an unambiguous encoding of all that was added, less secrets.
func (s *Step) Inputs() []byte { return s.inputs }

// Secrets returns what [Step.AddSecret] was given.
func (s *Step) Secrets() []string { return s.secrets }

// Opaque reports whether [Step.AddHelper] was called.
func (s *Step) Opaque() bool { return s.opaque }
