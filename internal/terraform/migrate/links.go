package migrate

import (
	"slices"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// sharedFiles has each module's view of the files that several reach by links.
type sharedFiles map[string][]view

type view struct {
	*member
	file *tfconfig.File
}

// shareLinkedFiles lets a link within the repository be edited. It drops the
// directories that only hold files for others to link to.
func shareLinkedFiles(members []*member, t *tree) ([]*member, sharedFiles) {
	lends := map[string]bool{}
	for _, m := range members {
		for _, f := range m.module.Files {
			if name := canonical(f.Name); f.Frozen == tfconfig.FrozenLink && t.configs[name] {
				f.Frozen, lends[name] = "", true
			}
		}
	}
	members = slices.DeleteFunc(members, func(m *member) bool {
		return !m.module.IsRoot && len(m.callers) == 0 && len(m.module.Blocks(tfconfig.Resource, tfconfig.ModuleUse)) == 0 &&
			slices.ContainsFunc(m.module.Files, func(f *tfconfig.File) bool { return lends[canonical(f.Name)] }) &&
			!slices.ContainsFunc(m.module.Files, func(f *tfconfig.File) bool { return RealName(f.Name) != f.Name })
	})
	shared := sharedFiles{}
	for _, m := range members {
		for _, f := range m.module.Files {
			if name := canonical(f.Name); lends[name] {
				shared[name] = append(shared[name], view{m, f})
			}
		}
	}
	return members, shared
}

// freezeDisputed finds the files that one module would change and another would
// not, or not alike. It drops those modules' plans, and reports whether there were any.
func (shared sharedFiles) freezeDisputed() bool {
	var disputed []view
	for name, views := range shared {
		if slices.ContainsFunc(views, func(v view) bool { return !slices.Equal(v.steps(), views[0].steps()) }) {
			disputed = append(disputed, views...)
			delete(shared, name)
		}
	}
	for _, v := range disputed {
		v.file.Frozen, v.plan = "shared by a link with a module that does not need the same change", nil
	}
	return len(disputed) > 0
}

// step is a file's text after one stage.
type step struct {
	stage int
	text  string
}

func (v view) steps() (steps []step) {
	for i, stage := range v.plan.stages {
		for _, change := range stage {
			if change.Name == v.file.Name {
				steps = append(steps, step{i, string(change.After)})
			}
		}
	}
	return steps
}
