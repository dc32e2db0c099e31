package migrate

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// warnOfUnusedProviders is for the lock file, whose entry Terraform wants until
// the state has lost the data source, and refuses afterwards.
func (p *planner) warnOfUnusedProviders(original, migrated *tfconfig.Module) {
	if len(p.plan.Removed) == 0 || !exists(filepath.Join(p.plan.Dir, ".terraform.lock.hcl")) {
		return
	}
	used := providersOf(migrated)
	for _, address := range p.plan.Removed {
		if provider := providerOf(address); provider != "" && !slices.Contains(used, provider) {
			used = append(used, provider) // so that it is said once
			p.caveat(original.Definitions(address)[0].At.Remarkf("nothing here uses the %s provider any more", provider).
				WithFix("after the first apply, run `terraform init` and commit the lock file, or `init -lockfile=readonly` may fail"))
		}
	}
}

func providersOf(module *tfconfig.Module) (names []string) {
	for _, block := range module.Blocks(tfconfig.Provider, tfconfig.Requirement, tfconfig.Resource, tfconfig.Data, tfconfig.Ephemeral) {
		names = append(names, providerOf(block.Address))
	}
	return names
}

// providerOf returns the local name of the one that a block makes Terraform install, or "".
func providerOf(address tfconfig.Address) string {
	switch address.Kind {
	case tfconfig.Provider:
		return address.Type
	case tfconfig.Requirement:
		return address.Name
	default:
		implied, _, _ := strings.Cut(address.Type, "_")
		return implied
	}
}
