package migrate

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/kube/kubeconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

var gatewayAddress = regexp.MustCompile(`https://(127\.0\.0\.1|localhost):(\d+|\$\{[^{}]+\})`)

// isWatched reports whether the provider sees each of the block's reads, and fails the run for one that failed.
func (r *rewrite) isWatched() bool { return r.installer != "" && r.atGateway }

// chooseInstaller takes the module's own, if it has one.
func (p *planner) chooseInstaller(module *tfconfig.Module) {
	for _, block := range module.Blocks(tfconfig.Ephemeral) {
		if body, _ := block.Body(); block.Type == tfwrite.InstallerType && len(body.Items) == 0 {
			p.installer = tfwrite.Installer(block.Name)
			return
		}
	}
}

// checkInstallable refuses a block that cannot have the provider's form, when that is asked for.
func (p *planner) checkInstallable(r *rewrite) error {
	switch {
	case !p.Provider || r.installer != "":
		return nil
	case p.tooOld != nil:
		return p.tooOld
	case p.isFragment:
		return r.provider.At.Remarkf("Terragrunt copies its file into modules that may each have a required_providers").WithFix("move it into a heredoc of the generate block, or leave out --provider")
	case r.provider.File.IsOverride():
		return r.provider.At.Remarkf("its file is an override, which cannot declare %s", p.installer.Address()).WithFix("move the block to an ordinary file")
	}
	module := r.provider.Module()
	for _, other := range slices.Concat(module.Blocks(tfconfig.Provider), module.Definitions(p.installer.Address()), requirementsOf(module)) {
		if (other.Kind != tfconfig.Provider || isHandled(other)) && !r.provider.Sees(other) {
			return other.At.Remarkf("only one of Terraform and OpenTofu reads this, so the kubecred provider has no one place").WithFix("keep the provider blocks and required_providers in files of one kind")
		}
	}
	_, err := p.requirementEdits(module, r.provider)
	return err
}

// requirementsOf leaves out the overrides, since a module has at most one other.
func requirementsOf(module *tfconfig.Module) []tfconfig.Block {
	return slices.DeleteFunc(module.Blocks(tfconfig.Requirements), func(b tfconfig.Block) bool { return b.File.IsOverride() })
}

// installerEdits has the blocks take the command, and the gateway's address and CA, from the provider.
func (p *planner) installerEdits(original, module *tfconfig.Module) []edit {
	return p.revise(original, module, func(r *rewrite) ([]edit, error) {
		hasOwnPort := r.atGateway && !strings.Contains(r.exec.Get("args").Follow().Source(), tfwrite.InstallerType)
		if r.installer == "" && !p.Provider || r.installer != "" && (!hasOwnPort || p.Gateway == nil && !p.Provider) {
			return nil, nil
		}
		if err := cmp.Or(p.checkInstallable(r), checkEditable(r), p.useInstaller(r, cmp.Or(r.installer, p.installer))); err != nil {
			return nil, err
		}
		return []edit{{r.provider.File, r.connection.Braces, r.changes.applyTo(r.connection)}}, nil
	}, func(*rewrite, tfconfig.Block, bool) {})
}

func (p *planner) useInstaller(r *rewrite, installer tfwrite.Installer) (err error) {
	r.command = installer.Attribute("command")
	if !r.atGateway && r.connection.Holds(*r.exec) { // whose args need not be understood
		var inner changes
		inner.set("command", r.command.Source())
		r.changes.within("exec", r.exec.Braces, inner.applyTo(*r.exec))
		return nil
	}
	if r.call, err = p.ownArgs(tfconfig.Program{Name: kubeconfig.Command, Exec: *r.exec}); err != nil {
		return err
	}
	if r.atGateway {
		err = r.useInstallersGateway(installer)
	}
	return cmp.Or(err, checkMovable(r), writeExec(r))
}

func (r *rewrite) useInstallersGateway(installer tfwrite.Installer) error {
	address, when := r.connection.Get("host").Optional()
	source := address.Follow().Source()
	found := gatewayAddress.FindStringIndex(source)
	if found == nil || found[0] != len(`"`) {
		return r.provider.At.Remarkf("its host does not show the gateway's address").WithFix(`write it out, as "https://127.0.0.1:PORT/…"`)
	}
	for i, flag := range r.call.Flags {
		if flag.Name == "gateway-port" {
			r.call.Flags[i] = installer.Port()
			r.call.Flags[i].When = flag.When
		}
	}
	r.changes.remove("insecure")
	r.changes.setWhen(when, "host", `"${`+installer.Attribute("gateway_host").Source()+"}"+source[found[1]:])
	r.changes.setWhen(when, "cluster_ca_certificate", installer.Attribute("gateway_ca").Source())
	return nil
}

// declareInstaller adds the provider's requirement and resource, if a block has come
// to need them. Each is a stage before the blocks', so that every step is valid.
func (p *planner) declareInstaller(original, migrated *tfconfig.Module) (*tfconfig.Module, error) {
	first := slices.IndexFunc(migrated.Blocks(tfconfig.Provider), func(block tfconfig.Block) bool {
		r := readOwnProvider(block)
		return p.Provider && r != nil && r.installer == p.installer && block.File.Frozen == ""
	})
	declared := original
	for _, declaration := range []func(*tfconfig.Module, tfconfig.Block) ([]edit, error){p.requirementEdits, p.resourceEdits} {
		declare := func(module *tfconfig.Module) (*tfconfig.Module, error) {
			if first < 0 { // the stage stays, as modules that share a file compare theirs by number
				return module, nil
			}
			edits, err := declaration(module, module.Blocks(tfconfig.Provider)[first])
			if err != nil {
				return nil, err
			}
			return edited(module, edits)
		}
		next, err := declare(declared)
		if err == nil {
			migrated, err = declare(migrated)
		}
		if err != nil {
			return nil, err
		}
		p.addStage(original, declared, next)
		declared = next
	}
	p.addStage(original, declared, migrated)
	if first >= 0 {
		p.plan.ProviderSource = p.providerSource(migrated)
	}
	return migrated, nil
}

func (p *planner) providerSource(module *tfconfig.Module) string {
	var own string
	for _, entry := range module.Definitions(tfconfig.Address{Kind: tfconfig.Requirement, Name: tfwrite.OwnProviderName}) {
		own, _ = entry.RequiredSource().Literal()
	}
	return cmp.Or(p.ProviderSource, own, tfwrite.OwnProviderSource)
}

func (p *planner) resourceEdits(module *tfconfig.Module, user tfconfig.Block) ([]edit, error) {
	if len(module.Definitions(p.installer.Address())) > 0 {
		return nil, nil
	}
	return []edit{before(user, p.installer.Block())}, nil
}

func (p *planner) requirementEdits(module *tfconfig.Module, user tfconfig.Block) ([]edit, error) {
	source := p.providerSource(module)
	byHand := func(block tfconfig.Block) error {
		return block.At.Remarkf("its required_providers is in a file that is %s", block.File.Frozen).
			WithFix("add " + tfwrite.OwnProviderName + ` = { source = "` + source + `" } where that comes from, and run this again`)
	}
	if entries := module.Definitions(tfconfig.Address{Kind: tfconfig.Requirement, Name: tfwrite.OwnProviderName}); len(entries) > 0 {
		entry := entries[len(entries)-1]
		switch own := entry.RequiredSource(); {
		case !own.IsSet() || own.Is(source):
			return nil, nil
		case entry.File.Frozen != "":
			return nil, byHand(entry)
		default:
			return []edit{{entry.File, own.Span(), tfconfig.String(source).Source()}}, nil
		}
	}
	blocks := requirementsOf(module)
	switch {
	case len(blocks) == 0 && p.plan.generated: // the module may have one of its own
		return nil, nil
	case len(blocks) == 0:
		return []edit{before(user, tfwrite.Requirements(source))}, module.CheckAbsent(tfconfig.Address{Kind: tfconfig.Requirements})
	case blocks[0].File.Frozen != "":
		return nil, byHand(blocks[0])
	}
	body, err := blocks[0].Body()
	entry := changes{last: tfwrite.Requirement(source), isTight: true}
	return []edit{{blocks[0].File, body.Braces, entry.applyTo(body)}}, err
}
