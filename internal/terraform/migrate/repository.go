package migrate

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// Repository is the modules below a directory.
type Repository struct {
	Dir string
	// AllRoots says that Terraform runs in each module that nothing here calls.
	AllRoots bool
	// Progress is told of each module before it is planned.
	Progress func(done, all int, dir string)
}

// member is one of a repository's modules.
type member struct {
	module  *tfconfig.Module
	callers []*member
	own     surroundings
	plan    *Plan
}

// Plans works out every module's migration, in the order of their directories.
// It changes nothing.
func (repo Repository) Plans(ctx context.Context, options Options) ([]*Plan, error) {
	t, err := findModules(ctx, repo.Dir)
	if err != nil {
		return nil, err
	}
	wrapper := readTerragrunt(repo.Dir, t.terragrunt, t.fragments)
	var plans []*Plan
	for _, config := range wrapper.configs {
		if config.isAbove || !generatedProvider.Match(config.file.Text) {
			continue
		}
		generated, err := wrapper.plan(config, options)
		if err != nil {
			return nil, err
		}
		plans = append(plans, generated)
	}
	members, err := repo.readMembers(t)
	if err != nil {
		return nil, err
	}
	if len(members)+len(plans) == 0 {
		return nil, fault.New(fault.NotFound, "there is no .tf file in or below "+repo.Dir, "name the repository's directory")
	}
	members, shared := shareLinkedFiles(members, t)
	for _, m := range members {
		m.module.IsRoot = m.module.IsRoot || repo.AllRoots && !m.module.IsChild && len(wrapper.unitsRunning(m.module.Dir())) == 0
		m.own = wrapper.wrap(m.module).or(surroundingsOf(m.module))
	}
	for again := true; again; again = shared.freezeDisputed() {
		for i, m := range members {
			if m.plan != nil {
				continue
			}
			repo.Progress(i, len(members), m.module.Dir())
			if m.plan, err = plan(m.module, options, m.surroundings(map[*member]bool{})); err != nil {
				return nil, err
			}
			if err := ctx.Err(); err != nil {
				return nil, err
			}
		}
	}
	for _, m := range members {
		plans = append(plans, m.plan)
	}
	slices.SortStableFunc(plans, func(a, b *Plan) int { return tfconfig.ComparePaths(a.Dir, b.Dir) })
	return plans, nil
}

// readMembers returns the modules, each knowing its callers.
func (repo Repository) readMembers(t *tree) (members []*member, err error) {
	byDir := map[string]*member{}
	for _, dir := range t.modules {
		m := new(member)
		if m.module, err = tfconfig.Read(dir); err != nil {
			return nil, err
		}
		for _, f := range m.module.Files {
			if t.ignored[f.Name] {
				f.Frozen = "ignored by git"
			}
		}
		members, byDir[canonical(dir)] = append(members, m), m
	}
	for _, m := range members {
		// call is nil in a file that has no syntax tree, which is never taken for a fixture.
		link := func(source string, call *tfconfig.Block) {
			child := byDir[canonical(filepath.Join(m.module.Dir(), source))]
			if child == nil || child == m {
				return
			}
			child.callers = append(child.callers, m)
			if call != nil && repo.isFixture(m) && !repo.isFixture(child) {
				child.module.Fixtures = append(child.module.Fixtures, *call)
			} else {
				child.module.IsRoot, child.module.IsChild = false, true
			}
		}
		for _, call := range m.module.Blocks(tfconfig.ModuleUse) {
			link(call.LocalSource(), &call)
		}
		for _, f := range m.module.Files {
			for _, source := range f.UnparsedSources() {
				link(source, nil)
			}
		}
	}
	return members, nil
}

// isFixture reports whether the module belongs to the tests. What only they call
// is an example, which people run as it is.
func (repo Repository) isFixture(m *member) bool {
	dir, _ := filepath.Rel(repo.Dir, m.module.Dir()) // it was found there
	return slices.ContainsFunc(strings.Split(filepath.ToSlash(dir), "/"), func(name string) bool { return name == "test" || name == "tests" })
}

// surroundings also asks the module's callers, since it runs where they do.
func (m *member) surroundings(seen map[*member]bool) (s surroundings) {
	if seen[m] {
		return s
	}
	seen[m] = true
	s = m.own
	for _, caller := range m.callers {
		s = s.or(caller.surroundings(seen))
	}
	return s
}
