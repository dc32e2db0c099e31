// Package migrate rewrites a Terraform module's provider blocks to call
// kube-cred. It knows Terraform and the providers that talk to Kubernetes. What
// a credential is, and which call gives the same one, package rules tells it.
package migrate

import (
	"bytes"
	"errors"
	"path/filepath"
	"slices"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/terraform/rules"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// Options say what to migrate to.
type Options struct {
	Sources []sources.Definition
	Rules   []rules.Rule
	// Accepts checks a command line of kube-cred.
	Accepts func(args []string) error
	// Gateway is nil for blocks that talk to the cluster itself.
	Gateway *tfwrite.Gateway
	// Provider asks for blocks that run the kube-cred which `terraform init` installs.
	Provider bool
	// ProviderSource is empty for the module's own choice, or else the public registry.
	ProviderSource string
	// AllowRemote says that kube-cred is there wherever a cloud block or remote backend runs the module.
	AllowRemote bool
}

// source is one that has something to replace.
type source struct {
	sources.Definition
	rules.Rule
}

// planner is one run over a module.
type planner struct {
	Options
	plan    Plan
	sources []source
	surroundings
	// installer is the resource that the provider's form refers to.
	installer tfwrite.Installer
	// suggests says that the result is only shown, for its author to finish.
	suggests bool
}

// New works out a module's migration. It changes nothing. isRoot says that no
// parent or wrapper configures the module's providers.
func New(module *tfconfig.Module, isRoot bool, options Options) (*Plan, error) {
	var around surroundings
	if unit := filepath.Join(module.Dir(), unitName); exists(unit) {
		around = readTerragrunt(module.Dir(), []string{unit}, nil).wrap(module)
	}
	if isRoot {
		module = tfconfig.NewModule(module.Files, true)
	}
	return plan(module, options, around.or(surroundingsOf(module)))
}

func newPlanner(options Options, around surroundings) *planner {
	p := &planner{Options: options, surroundings: around, installer: tfwrite.DefaultInstaller}
	for _, definition := range options.Sources {
		s := source{Definition: definition}
		if i := slices.IndexFunc(options.Rules, func(rule rules.Rule) bool { return rule.Source == definition.Name }); i >= 0 {
			s.Rule = options.Rules[i]
		}
		p.sources = append(p.sources, s)
	}
	return p
}

func plan(module *tfconfig.Module, options Options, around surroundings) (*Plan, error) {
	p := newPlanner(options, around)
	var err error
	p.plan.Dir, p.plan.generated = module.Dir(), around.isFragment
	if p.plan.journal, err = readJournal(p.plan.Dir); err != nil {
		return nil, err
	}
	migrated, err := p.rewriteProviders(module)
	if err == nil && !p.plan.generated { // in which the module may use what seems unused
		migrated, err = p.removeUnused(module, migrated)
	}
	if err != nil {
		return nil, err
	}
	p.plan.Changes = changesBetween(module, module, migrated)
	for _, f := range module.Files {
		if f.Broken != nil && !f.IsBystander {
			p.plan.Unread = append(p.plan.Unread, f.Broken)
		}
	}
	p.warnOfStored(module, migrated)
	p.warnOfUnusedProviders(module, migrated)
	p.plan.Backends = backendsOf(module)
	return &p.plan, nil
}

// rewriteProviders changes each block wholly or not at all: it starts again
// without one that a later pass could not finish.
func (p *planner) rewriteProviders(module *tfconfig.Module) (*tfconfig.Module, error) {
	p.chooseInstaller(module)
	for start := p.plan; ; p.plan = start {
		migrated, err := p.runPasses(module)
		i := slices.IndexFunc(p.plan.Left, func(left Left) bool { return slices.ContainsFunc(p.plan.Migrated, left.is) })
		if err != nil || i < 0 {
			return migrated, err
		}
		start.Left = append(slices.Clone(start.Left), p.plan.Left[i])
	}
}

func (p *planner) isLeft(block tfconfig.Block) bool {
	return slices.ContainsFunc(p.plan.Left, func(left Left) bool { return left.is(block) })
}

// runPasses replaces the credentials, gives the blocks the provider's form where
// that is wanted, and then makes them fail closed.
func (p *planner) runPasses(module *tfconfig.Module) (*tfconfig.Module, error) {
	migrated, err := edited(module, p.providerEdits(module))
	if err == nil {
		migrated, err = edited(migrated, p.installerEdits(module, migrated))
	}
	if err == nil {
		migrated, err = edited(migrated, p.safetyEdits(module, migrated))
	}
	if err != nil {
		return nil, err
	}
	return p.declareInstaller(module, migrated)
}

func (p *planner) addStage(original, from, to *tfconfig.Module) {
	p.plan.stages = append(p.plan.stages, changesBetween(original, from, to))
}

// changesBetween compares two states of a module, each laid out as the original was.
func changesBetween(original, from, to *tfconfig.Module) (changes []Change) {
	for i, f := range original.Files {
		if before, after := from.Files[i].Text, to.Files[i].Text; !bytes.Equal(before, after) {
			changes = append(changes, Change{Name: f.Name, Before: keepFormatted(f.Text, before), After: keepFormatted(f.Text, after)})
		}
	}
	return changes
}

func (p *planner) providerEdits(module *tfconfig.Module) (edits []edit) {
	for _, block := range slices.DeleteFunc(module.Blocks(tfconfig.Provider), p.isLeft) {
		r, err := p.rewriteProvider(block)
		if err != nil {
			p.plan.Left = append(p.plan.Left, Left{Block: block, Why: asRemark(err, block)})
		} else if r != nil {
			edits = append(edits, r.edit)
			p.plan.Migrated = append(p.plan.Migrated, block)
			p.caveat(r.call.Caveats...)
			if r.from.Kind == tfconfig.Data && r.from.Call() == nil && !slices.Contains(p.plan.Stored, r.from.Address) {
				p.plan.Stored = append(p.plan.Stored, r.from.Address)
			}
		}
	}
	return edits
}

func asRemark(err error, block tfconfig.Block) *tfconfig.Remark {
	if remark, ok := errors.AsType[*tfconfig.Remark](err); ok {
		return remark
	}
	return block.At.Remarkf("%v", err)
}

// caveat adds those that another block has not given already.
func (p *planner) caveat(remarks ...*tfconfig.Remark) {
	for _, remark := range remarks {
		if !slices.ContainsFunc(p.plan.Caveats, func(other *tfconfig.Remark) bool { return *other == *remark }) {
			p.plan.Caveats = append(p.plan.Caveats, remark)
		}
	}
}

// edited returns the module after the edits, which must not overlap.
func edited(module *tfconfig.Module, edits []edit) (*tfconfig.Module, error) {
	if len(edits) == 0 {
		return module, nil
	}
	files, byFile := slices.Clone(module.Files), map[*tfconfig.File][]edit{}
	for _, e := range edits {
		byFile[e.file] = append(byFile[e.file], e)
	}
	for i, f := range files {
		own := byFile[f]
		if len(own) == 0 {
			continue
		}
		if files[i] = tfconfig.Parse(f.Name, []byte(apply(string(f.Text), own))); files[i].Broken != nil {
			return nil, fault.Wrap(fault.Other, files[i].Broken, "nothing was changed, because the result would not parse", "migrate this file's blocks by hand, and report it as a bug")
		}
	}
	return tfconfig.NewModule(files, module.IsRoot), nil
}
