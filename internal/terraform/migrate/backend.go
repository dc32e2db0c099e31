package migrate

import "github.com/kube-cred/kube-cred/internal/terraform/tfconfig"

// Backend is a kubernetes backend that depends on a token or an inline exec
// block. It is not rewritten: its kubeconfig takes a login, and a backend that
// opened another cluster would see empty state.
type Backend struct {
	At tfconfig.Pos
	// Remove are the settings that a kubeconfig takes the place of.
	Remove []string
}

func backendsOf(module *tfconfig.Module) (backends []Backend) {
	for _, block := range module.Blocks(tfconfig.Backend) {
		body, err := block.Body()
		if err != nil || block.Type != "kubernetes" {
			continue
		}
		has := func(name string) bool { _, found := body.Item(name); return found }
		// With none of these, the token comes from KUBE_TOKEN or -backend-config.
		otherwise := has("config_path") || has("config_paths") || has("client_certificate") ||
			body.Get("in_cluster_config").Is("true") || body.Get("load_config_file").Is("true")
		if otherwise && !has("token") && !has("exec") {
			continue
		}
		backend := Backend{At: block.At}
		for _, name := range []string{"host", "cluster_ca_certificate", "token", "exec"} {
			if has(name) {
				backend.Remove = append(backend.Remove, name)
			}
		}
		backends = append(backends, backend)
	}
	return backends
}
