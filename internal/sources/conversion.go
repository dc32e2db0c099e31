package sources

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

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

	Provider       string
	ProviderConfig map[string]string
}

// Conversion is how a source gives a [KubeconfigUser] the same identity. It must
// depend on that user alone, because `adopt --undo` works it out again.
type Conversion struct {
	// Args are kube-cred's, with the source's name, and hold no secret.
	Args []string
	// Secrets each move to a private file, whose flag and path follow Args.
	Secrets []MovedSecret
	// Note is what the user must know or do, if anything.
	Note string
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
