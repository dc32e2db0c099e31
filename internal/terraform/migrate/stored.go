package migrate

import (
	"slices"
	"sync"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// warnOfStored names the data sources that still put a credential in the state.
func (p *planner) warnOfStored(original, migrated *tfconfig.Module) {
	if len(p.plan.Stored) == 0 {
		return
	}
	uses := migrated.Uses()
	removedByGateway := sync.OnceValue(func() []tfconfig.Address { return p.removedByGateway(original) })
	for _, address := range p.plan.Stored {
		definitions := migrated.Definitions(address)
		if len(definitions) == 0 {
			continue
		}
		const stored = "so its credential is still written to the state"
		remark := definitions[0].At.Remarkf("%s has checks of its own or cannot be edited, %s", address, stored).WithFix("remove it by hand")
		if found := uses.Of(address); p.plan.generated {
			remark = staysGenerated(definitions[0])
		} else if len(found) > 0 {
			fix := "get this value some other way and remove the data source, or make it ephemeral"
			if slices.Contains(removedByGateway(), address) {
				fix = "`kube-cred migrate --gateway` removes it; or " + fix
			}
			remark = found[0].At.Remarkf("%s is still used here, %s", address, stored).WithFix(fix)
		}
		remark.At = p.plan.before(remark.At)
		p.caveat(remark)
	}
}

// removedByGateway returns what the gateway's form would remove, since it needs
// no host or CA.
func (p *planner) removedByGateway(module *tfconfig.Module) []tfconfig.Address {
	if p.Gateway != nil {
		return nil
	}
	options := p.Options
	options.Gateway = &tfwrite.Gateway{Port: tfwrite.DefaultGatewayPort}
	other, err := plan(module, options, p.surroundings)
	if err != nil {
		return nil
	}
	return other.Removed
}
