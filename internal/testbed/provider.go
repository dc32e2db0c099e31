package testbed

import (
	"os"
	"path/filepath"
	"runtime"

	"github.com/kube-cred/kube-cred/internal/text/shell"
)

const (
	providerProgram = "terraform-provider-kubecred"
	platform        = runtime.GOOS + "_" + runtime.GOARCH
)

// WithOwnProvider also offers kube-cred/kubecred, as a script that runs the one in [Bin].
func (tf *Terraform) WithOwnProvider() *Terraform {
	tb := tf.User.tb
	tb.Helper()
	for _, dir := range tf.ownProviderDirs("1.0.0") {
		WriteFile(tb, filepath.Join(dir, providerProgram), "#!/bin/sh\nexec "+shell.Join(filepath.Join(Bin(tb), providerProgram))+` "$@"`)
	}
	return tf
}

// WithOwnPackage offers a version of it with the three programs of a directory, as its zip has them.
func (tf *Terraform) WithOwnPackage(version, programs string) *Terraform {
	tb := tf.User.tb
	tb.Helper()
	for _, dir := range tf.ownProviderDirs(version) {
		check(tb, os.MkdirAll(dir, 0o700))
		for _, name := range []string{providerProgram, "kube-cred", "kube-credd"} {
			check(tb, WriteProgram(filepath.Join(dir, name), ReadFile(tb, filepath.Join(programs, name)), 0o755))
		}
	}
	return tf
}

func (tf *Terraform) ownProviderDirs(version string) (dirs []string) {
	for _, registry := range []string{"registry.terraform.io", "registry.opentofu.org"} {
		dirs = append(dirs, filepath.Join(tf.mirror, registry, "kube-cred", "kubecred", version, platform))
	}
	return dirs
}
