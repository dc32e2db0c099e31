package target

import (
	"slices"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/aks"
	"github.com/kube-cred/kube-cred/internal/sources/eks"
	"github.com/kube-cred/kube-cred/internal/sources/exec"
	"github.com/kube-cred/kube-cred/internal/sources/file"
	"github.com/kube-cred/kube-cred/internal/sources/gke"
	"github.com/kube-cred/kube-cred/internal/sources/oidc"
	"github.com/kube-cred/kube-cred/internal/sources/vault"
)

// Sources returns every source, in the order that help lists them.
func Sources() []sources.Definition {
	return append(vault.Definitions(), eks.Definition(), gke.Definition(), aks.Definition(), oidc.Definition(), file.Definition(), exec.Definition())
}

// SourceNames returns the names of [Sources].
func SourceNames() []string {
	var names []string
	for _, definition := range Sources() {
		names = append(names, definition.Name)
	}
	return names
}

// Wrapping returns the arguments that put a plugin behind the cache. The
// plugin's own follow them.
func Wrapping(program string) []string { return []string{exec.Definition().Name, "--", program} }

// LookupSource finds a source by name.
func LookupSource(name string) (sources.Definition, bool) {
	all := Sources()
	if i := slices.IndexFunc(all, func(d sources.Definition) bool { return d.Name == name }); i >= 0 {
		return all[i], true
	}
	return sources.Definition{}, false
}
