package cli

import (
	"errors"
	"os"
	"slices"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

// overridingVariables win over a kubeconfig's endpoint or user in Terraform's
// backend and providers, Helm or kubectl.
var overridingVariables = []string{
	"KUBE_TOKEN", "KUBE_HOST", "KUBE_USER", "KUBE_PASSWORD", "KUBE_INSECURE", "KUBE_TLS_SERVER_NAME", "KUBE_PROXY_URL",
	"KUBE_CLIENT_CERT_DATA", "KUBE_CLIENT_KEY_DATA", "KUBE_CLUSTER_CA_CERT_DATA", "KUBE_CTX_AUTH_INFO", "KUBE_CTX_CLUSTER",
	"KUBE_IN_CLUSTER_CONFIG", "KUBE_LOAD_CONFIG_FILE", "KUBERNETES_MASTER",
	"HELM_KUBETOKEN", "HELM_KUBEAPISERVER", "HELM_KUBECAFILE", "HELM_KUBEASUSER", "HELM_KUBEASGROUPS",
	"HELM_KUBEINSECURE_SKIP_TLS_VERIFY", "HELM_KUBETLS_SERVER_NAME",
}

// clearOverrides prepares this process's environment for run's command to inherit.
func clearOverrides(targets []describedTarget) error {
	names := append([]string{"KUBE_CONFIG_PATHS"}, overridingVariables...)
	for _, name := range []string{"KUBE_CTX", "HELM_KUBECONTEXT"} {
		if !slices.ContainsFunc(targets, func(t describedTarget) bool { return t.contextName() == os.Getenv(name) }) {
			names = append(names, name)
		}
	}
	var err error
	for _, name := range names {
		err = errors.Join(err, os.Unsetenv(name))
	}
	// The command may change directory, as Terragrunt and -chdir do.
	for name, value := range map[string]string{target.ConfigVariable: target.ConfigValue(caller.Self()), "KUBE_CRED_SOCKET": absolutePath(os.Getenv("KUBE_CRED_SOCKET"))} {
		if value != "" {
			err = errors.Join(err, os.Setenv(name, value))
		}
	}
	return err
}
