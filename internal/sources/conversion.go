package sources

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"time"

	"github.com/spf13/pflag"
)

// KubeconfigUser is a user who gets a credential from another tool: a plugin,
// or one of kubectl's old auth-providers.
type KubeconfigUser struct {
	// Program is the plugin's name, without its directory.
	Program string
	Args    []string
	// Env is what the exec block sets. It stays, and reaches the source too.
	Env map[string]string
	// Shell is the environment that adopt runs in, which kubectl is likely to share.
	Shell map[string]string

	Provider       string
	ProviderConfig map[string]string
}

// Getenv returns a variable as the plugin would see it in this shell.
func (u KubeconfigUser) Getenv(name string) string {
	if value, set := u.Env[name]; set {
		return value
	}
	return u.Shell[name]
}

// TimeoutVariable is how an exec block gives its call a time limit.
const TimeoutVariable = "KUBE_CRED_TIMEOUT"

// Conversion is how a source gives a [KubeconfigUser] the same identity. Its Args
// and Secrets must not depend on the shell or change between releases, because
// `adopt --undo` works them out again.
type Conversion struct {
	// Args are kube-cred's, with the source's name, and hold no secret.
	Args []string
	// FormerArgs, if set, are the Args of earlier releases, for undoing their work.
	FormerArgs []string
	// Secrets each move to a private file, whose flag and path follow Args.
	Secrets []MovedSecret
	// Note is what the user must know or do, if anything.
	Note string
	// Timeout is the time that the other tool was allowed, if that is to be kept.
	Timeout time.Duration
	// Sessions is set where a session's name can be part of the cluster's name for the user.
	Sessions SessionNames
	// Loses names a setting that Args cannot keep, as a [Converter]'s error does. The
	// user is left alone, but can be switched back if an earlier release adopted it.
	Loses error
}

// SessionNames are those that say nothing of who somebody is, as regular expressions.
type SessionNames struct {
	// Generated matches those that the other tool makes up anew for each session,
	// on which no binding can rest. Ours matches what kube-cred has in their place.
	Generated, Ours string
}

// MovedSecret is one that stood in a kubeconfig.
type MovedSecret struct {
	// Flag is the source's setting that names the file, without dashes.
	Flag, Value string
}

// Converter returns nil for a user of another tool, and an error for one of its
// own that it cannot serve. The error completes "left user NAME alone: ".
type Converter func(user KubeconfigUser) (*Conversion, error)

// ParseOthers reads another tool's arguments, of which only the words are not
// flags. Its error is a [Converter]'s, and quotes no value.
func ParseOthers(flags *pflag.FlagSet, args []string, words ...string) error {
	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		return fmt.Errorf("kube-cred has nothing like its flag %.40q", unknown.GetSpecifiedName())
	}
	if err != nil || !slices.Equal(flags.Args(), words) {
		return errors.New("its arguments cannot be read")
	}
	return nil
}

var secretName = regexp.MustCompile(`(?i)(secret|token|password|passphrase|credentials|(access|api|private)[-_]key|secret[-_]id)$`)

// NamedLikeSecret reports whether a variable or parameter of this name probably holds one.
func NamedLikeSecret(name string) bool { return secretName.MatchString(name) }
