package migrate

import "github.com/kube-cred/kube-cred/internal/terraform/tfconfig"

// remoteRuns returns why the module may run on workers that lack kube-cred, or nil.
func remoteRuns(module *tfconfig.Module) *tfconfig.Remark {
	for _, block := range module.Blocks(tfconfig.Backend) {
		if what := map[string]string{"cloud": "cloud block", "remote": "remote backend"}[block.Type]; what != "" {
			return remoteRemark(block.At, what)
		}
	}
	return nil
}

func remoteRemark(at tfconfig.Pos, what string) *tfconfig.Remark {
	return at.Remarkf("this %s may run the module on workers that have no kube-cred", what).
		WithFix("add --allow-remote if its runs are local or on agents that have kube-cred; otherwise also commit the programs with `kube-cred install bin`, and name them in command")
}

// checkRunsHere lets a block pass that needs kube-cred already.
func (p *planner) checkRunsHere(r *rewrite) error {
	if p.remote == nil || p.AllowRemote || readOwnProvider(r.provider) != nil {
		return nil
	}
	return p.remote
}
