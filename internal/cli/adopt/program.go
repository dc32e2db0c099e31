package adopt

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"

	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// programName leaves out .exe under WSL too, so that undoing knows the Windows
// programs that were once adopted there.
func programName(command string) string { return strings.TrimSuffix(sys.ProgramName(command), ".exe") }

// checkStartable refuses a plugin that kubectl would start, and kube-cred would not.
// One that is missing is no worse for being wrapped.
func checkStartable(path string, plugin *api.ExecConfig) error {
	if err := sys.Command(context.Background(), kubeconfig.CommandPath(path, plugin.Command), plugin.Args...).Err; fault.Is(err, fault.Usage) {
		return err
	}
	return nil
}

// checkEnv refuses a plugin that would lose one of its user's variables. Ours are not meant for it.
func checkEnv(plugin *api.ExecConfig) error {
	for _, variable := range plugin.Env {
		if caller.IsNoise(variable.Name) && !strings.HasPrefix(variable.Name, "KUBE_CRED_") {
			return fmt.Errorf("its env has %s, which kube-cred would withhold from the plugin; give the plugin that setting by another name or a flag", variable.Name)
		}
	}
	return nil
}

// wrapped puts a plugin behind kube-cred's cache.
func wrapped(path string, plugin *api.ExecConfig) plan {
	program := kubeconfig.CommandPath(path, plugin.Command)
	if slices.ContainsFunc(plugin.Env, func(v api.ExecEnvVar) bool { return caller.SameVariable(v.Name, "PATH") }) {
		if found, err := exec.LookPath(program); err == nil { // kubectl looked on its own PATH, and we would on that one
			program = found
		}
	}
	args := target.Wrapping(program)
	return plan{args: append(args, plugin.Args...), wrapped: len(args)}
}
