package tfwrite

import (
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// Client is a provider that talks to a cluster. Helm's two syntaxes count apart,
// since they belong to versions that read the environment differently.
type Client int

// The providers whose blocks are written.
const (
	Kubernetes Client = iota
	Helm2
	Helm3
	Kubectl
)

// NullDevice is an empty kubeconfig on every system. Only on Windows does dirname turn the slash round.
const NullDevice = `dirname("/") == "/" ? "/dev/null" : "NUL"`

// Shield is the settings that keep KUBE_* variables from winning over an exec
// block. A key or a password counts for nothing without its certificate or name.
type Shield struct {
	Credentials []tfconfig.Setting
	// Kubeconfig is not for a block that loads one on purpose.
	Kubeconfig []tfconfig.Setting
}

// ShieldOf returns as much as the provider heeds.
func ShieldOf(client Client) Shield {
	empty := func(names ...string) (settings []tfconfig.Setting) {
		for _, name := range names {
			settings = append(settings, tfconfig.Setting{Name: name, Value: tfconfig.String("")})
		}
		return settings
	}
	credentials := empty("token", "username", "client_certificate")
	// An empty config_path would let KUBE_CONFIG_PATHS in.
	nullPath := tfconfig.Setting{Name: "config_path", Value: tfconfig.Compose(NullDevice)}
	switch client {
	case Helm2: // which reads the variable for any setting that is empty
		return Shield{Kubeconfig: []tfconfig.Setting{nullPath}}
	case Helm3: // in which KUBE_CONFIG_PATHS wins over any path: see [RefusedContext]
		return Shield{credentials, empty("config_path")}
	case Kubectl:
		return Shield{credentials, []tfconfig.Setting{{Name: "load_config_file", Value: tfconfig.Compose("false")}}}
	default:
		return Shield{credentials, append(empty("config_context"), nullPath)}
	}
}

// RefusedContext makes helm 3 fail under KUBE_CONFIG_PATHS, with the fix as its
// message. It looks for a context only once it has a kubeconfig. Without a
// [Guard], it would take that failure to mean that every release is gone.
func RefusedContext() tfconfig.Setting {
	return tfconfig.Setting{Name: "config_context", Value: tfconfig.String("unset KUBE_CONFIG_PATHS")}
}

// ShieldLines writes a shield's settings under a comment that says what they are for.
func ShieldLines(settings []tfconfig.Setting) string {
	lines := []string{"# Keeps KUBE_* variables from replacing the exec block."}
	for _, setting := range settings {
		lines = append(lines, setting.Name+" = "+setting.Value.Source())
	}
	return Format(strings.Join(lines, "\n"))
}
