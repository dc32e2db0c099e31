package migrate

import (
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// sweep finds what a migration left without a use. What had none before is not
// ours to remove.
type sweep struct {
	module        *tfconfig.Module
	before, after tfconfig.Uses
	edits         []edit
	removed       []tfconfig.Address
	journal       *journal
}

// removeUnused goes on until a removal frees nothing more.
func (p *planner) removeUnused(original, module *tfconfig.Module) (*tfconfig.Module, error) {
	if len(p.plan.Migrated) == 0 && !p.plan.Resumes() {
		return module, nil
	}
	for before := original.Uses(); ; {
		s := sweep{module: module, before: before, after: module.Uses(), journal: &p.plan.journal}
		for _, block := range module.Blocks(tfconfig.Data, tfconfig.Ephemeral, tfconfig.Local) {
			s.visit(block)
		}
		if len(s.edits) == 0 {
			return module, nil
		}
		p.plan.Removed = append(p.plan.Removed, s.removed...)
		swept, err := edited(module, s.edits)
		if err != nil {
			return nil, err
		}
		p.addStage(original, module, swept)
		module = swept
	}
}

// freed notes its finding in the journal, since an interrupted run may have
// removed the last use already.
func (s *sweep) freed(address tfconfig.Address, keys ...string) bool {
	name := strings.Join(append([]string{address.String()}, keys...), ".")
	noted := slices.Contains(s.journal.Freed, name)
	if len(s.after.Of(address, keys...)) > 0 || !noted && len(s.before.Of(address, keys...)) == 0 {
		return false
	}
	if !noted {
		s.journal.Freed = append(s.journal.Freed, name)
	}
	return true
}

func (s *sweep) visit(block tfconfig.Block) {
	definitions := s.module.Definitions(block.Address)
	switch {
	case slices.ContainsFunc(definitions, mustStay) || len(definitions) == 1 && block.Sole() != nil:
	case s.freed(block.Address):
		s.remove(block)
	case block.Kind == tfconfig.Local:
		locals, _ := block.Body()
		item, _ := locals.Item(block.Name)
		s.visitObject(block, item.Value, nil)
	}
}

// mustStay reports whether a block cannot be edited, or checks something.
func mustStay(block tfconfig.Block) bool {
	body, _ := block.Body()
	_, checks := body.Item("lifecycle")
	return block.File.Frozen != "" || checks && block.Kind != tfconfig.Local
}

func (s *sweep) remove(block tfconfig.Block) {
	span := block.Span()
	locals, _ := block.Body()
	// The locals block goes with its last local, unless it holds a comment.
	if item, _ := locals.Item(block.Name); block.Kind == tfconfig.Local && !isAlone(item, locals) {
		if span = item.Span; slices.ContainsFunc(s.edits, func(e edit) bool { return e.file == block.File && within(e.span, locals.Braces) }) {
			return // the next round knows whether it is the last
		}
	}
	s.edits = append(s.edits, edit{file: block.File, span: span})
	if !slices.Contains(s.removed, block.Address) {
		s.removed = append(s.removed, block.Address)
	}
}

// visitObject removes the items that are no longer read from a local that stays.
func (s *sweep) visitObject(local tfconfig.Block, value tfconfig.Expr, keys []string) {
	object, _ := value.Object()
	for _, item := range object.Items {
		if keys := append(slices.Clone(keys), item.Name); s.freed(local.Address, keys...) {
			s.edits = append(s.edits, edit{file: local.File, span: item.Span})
		} else {
			s.visitObject(local, item.Value, keys)
		}
	}
}
