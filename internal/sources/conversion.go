package sources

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
}

// MovedSecret is one that stood in a kubeconfig.
type MovedSecret struct {
	// Flag is the source's setting that names the file, without dashes.
	Flag, Value string
}

// Converter returns nil for a user of another tool, and an error for one of its
// own that it cannot serve. The error completes "left user NAME alone: ".
type Converter func(user KubeconfigUser) (*Conversion, error)
