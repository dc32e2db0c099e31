package adopt

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/target"
)

// programPath follows kubectl, for which a relative path starts at the kubeconfig.
func programPath(kubeconfig, command string) string {
	if filepath.IsAbs(command) || !strings.Contains(command, "/") {
		return command
	}
	path, _ := filepath.Abs(filepath.Join(filepath.Dir(kubeconfig), command))
	return path
}

// programName leaves out .exe, so that undoing knows the Windows programs that
// were once adopted.
func programName(command string) string { return strings.TrimSuffix(filepath.Base(command), ".exe") }

// isWindowsProgram also sees through a link, which is how people under WSL
// spare themselves the .exe.
func isWindowsProgram(command string) bool {
	found, _ := exec.LookPath(command)
	linked, _ := filepath.EvalSymlinks(found)
	return slices.ContainsFunc([]string{command, linked}, func(path string) bool {
		return slices.Contains([]string{".exe", ".cmd", ".bat"}, strings.ToLower(filepath.Ext(path))) || strings.Contains(path, `:\`)
	})
}

// wrapped puts a plugin behind kube-cred's cache.
func wrapped(kubeconfig string, plugin *api.ExecConfig) plan {
	program := programPath(kubeconfig, plugin.Command)
	if slices.ContainsFunc(plugin.Env, func(v api.ExecEnvVar) bool { return v.Name == "PATH" }) {
		if found, err := exec.LookPath(program); err == nil { // kubectl looked on its own PATH, and we would on that one
			program = found
		}
	}
	args := target.Wrapping(program)
	return plan{args: append(args, plugin.Args...), wrapped: len(args)}
}
