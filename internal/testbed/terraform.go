package testbed

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// Flavor is a program that applies Terraform configurations.
type Flavor string

// The flavors that scripts/tools.sh installs. [TerraformLegacy] comes with the
// kubernetes provider 2.20.0, and the others with 3.1.0.
const (
	TerraformCurrent Flavor = "terraform-1.15.5"
	TerraformLegacy  Flavor = "terraform-1.5.7"
	OpenTofu         Flavor = "opentofu"
	Terragrunt       Flavor = "terragrunt"
)

// Terraform runs one flavor in one directory, with providers from disk alone.
type Terraform struct {
	// User is a copy, in whose Dir the commands run.
	User *User
	// Path is the program, for tests that run it through `kube-cred run`.
	Path string

	mirror string
}

// Terraform prepares the flavor to run in dir, which it creates.
func (u *User) Terraform(flavor Flavor, dir string) *Terraform {
	tb := u.tb
	tb.Helper()
	tf := &Terraform{User: u.With("TF_IN_AUTOMATION=1", "TF_INPUT=0", "TF_CLI_ARGS=-no-color")}
	// A command starts each provider several times, and these save a third of that.
	tf.User.SetPairs("GOGC=400", "TF_DISABLE_PLUGIN_TLS=1")
	tf.User.Dir = u.Path(dir)
	check(tb, os.MkdirAll(tf.User.Dir, 0o700))
	set, program := "main", "terraform"
	switch flavor {
	case TerraformLegacy:
		set = "legacy"
	case OpenTofu:
		program = "tofu"
	case Terragrunt:
		program = "terragrunt"
		tf.User.SetPairs("TG_TF_PATH="+Tool(tb, set, "terraform"), "TG_NON_INTERACTIVE=true", "TG_NO_COLOR=true", "TG_TF_FORWARD_STDOUT=true")
	}
	tf.Path = Tool(tb, set, program)

	tf.mirror = tb.TempDir()
	tf.offer(set, "*")
	if flavor == TerraformLegacy { // its tool set has no helm provider
		tf.offer("main", "helm")
	}
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror {\n    path = %q\n  }\n}\n", tf.mirror)
	tf.User.Setenv("TF_CLI_CONFIG_FILE", WriteFile(tb, filepath.Join(tb.TempDir(), "cli.tfrc"), config))
	return tf
}

// WithMoreProviders also offers aws, google, vault, kubectl (as hashicorp/kubectl)
// and version 2 of helm. The cloud providers call out unless they are given a proxy.
func (tf *Terraform) WithMoreProviders() *Terraform {
	tf.User.tb.Helper()
	installed(tf.User.tb, "providers", "plugins")
	tf.offer("providers", "*")
	return tf
}

// WithAzureProvider also offers azurerm, which calls out unless it is given a proxy.
func (tf *Terraform) WithAzureProvider() *Terraform {
	tf.User.tb.Helper()
	installed(tf.User.tb, "azure", "plugins")
	tf.offer("azure", "*")
	return tf
}

// offer puts a tool set's providers in the mirror. OpenTofu looks for the same
// ones under its own registry's name. Each is a script that runs the real one,
// because every command hashes its providers, and one of them is over a gigabyte.
func (tf *Terraform) offer(set, name string) {
	tb := tf.User.tb
	tb.Helper()
	providers := filepath.Join(toolSet(set), "plugins", "registry.terraform.io")
	builds, err := filepath.Glob(providers + "/*/" + name + "/*/*/terraform-provider-*")
	check(tb, err)
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		for _, build := range builds {
			WriteFile(tb, filepath.Join(tf.mirror, registry, build[len(providers):]), "#!/bin/sh\nexec "+shell.Join(build)+` "$@"`)
		}
	}
}

// CopyExample copies a directory of examples/ into the working directory.
func (tf *Terraform) CopyExample(name string) {
	tf.User.tb.Helper()
	check(tf.User.tb, withoutForks(func() error { return os.CopyFS(tf.User.Dir, os.DirFS(filepath.Join(Root(), "examples", name))) }))
}

// Run runs one command.
func (tf *Terraform) Run(args ...string) Result {
	tf.User.tb.Helper()
	return tf.User.Run(tf.Path, args...)
}

// MustRun returns the output of a command that has to succeed.
func (tf *Terraform) MustRun(args ...string) string {
	tf.User.tb.Helper()
	return tf.User.MustRun(tf.Path, args...)
}
