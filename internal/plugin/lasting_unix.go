//go:build unix

package plugin

import (
	"os"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/rundir"
)

// mayExecute is X_OK, which package syscall does not name.
const mayExecute = 1

// lastingProgram finds a kube-credd for a process that outlives this call. In a
// Terraform run that is a copy, since `terraform init` unpacks over its plugin
// cache and cannot write to a running program. Where no copy runs, the original does.
func lastingProgram() (string, error) {
	program, err := FindProgram("kube-credd")
	run := rundir.Own()
	if err != nil || run == "" {
		return program, err
	}
	spare := string(run) + "/kube-credd"
	if _, err := os.Stat(spare); err != nil {
		copyProgram(program, string(run), spare)
	}
	if syscall.Access(spare, mayExecute) != nil {
		return program, nil //nolint:nilerr // as on a full disk, or one mounted noexec
	}
	return spare, nil
}

// InstalledProgram returns the file that an upgrade of this running program replaces.
func InstalledProgram() (string, error) { return os.Executable() }
