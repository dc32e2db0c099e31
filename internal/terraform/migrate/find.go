package migrate

import (
	"context"
	"io/fs"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// tree is what lies below a directory.
type tree struct {
	// modules are directories, in order.
	modules []string
	// terragrunt are the files that may configure it.
	terragrunt []string
	// fragments are those that it may generate a file from, by their base names.
	fragments map[string][]string
	// ignored has the paths that git ignores, and configs the absolute ones of
	// the modules' files that it does not.
	ignored, configs map[string]bool
}

// findModules follows no link to a directory.
func findModules(ctx context.Context, root string) (*tree, error) {
	t := &tree{ignored: map[string]bool{}, configs: map[string]bool{}, fragments: map[string][]string{}}
	root = filepath.Clean(root)
	err := filepath.WalkDir(root+string(filepath.Separator), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		path = filepath.Clean(path)
		if fragmentName.MatchString(entry.Name()) {
			t.fragments[entry.Name()] = append(t.fragments[entry.Name()], path)
		}
		switch name := entry.Name(); {
		case path == root:
			t.addIgnored(ctx, root)
		case entry.IsDir() && (t.ignored[path] || slices.Contains([]string{".git", ".terraform", ".terragrunt-cache", ".terragrunt-stack"}, name)):
			return fs.SkipDir
		case t.ignored[path]:
		case entry.IsDir():
			if exists(filepath.Join(path, ".git")) { // a repository of its own
				t.addIgnored(ctx, path)
			}
		case tfconfig.IsConfig(name) && !tfconfig.IsTest(name):
			t.modules = append(t.modules, filepath.Dir(path))
			t.configs[filepath.Join(canonical(filepath.Dir(path)), name)] = true
		case isTerragruntFile(name):
			t.terragrunt = append(t.terragrunt, path)
		}
		return ctx.Err()
	})
	if err != nil {
		return nil, fault.Wrap(fault.NotFound, err, "cannot search "+root, "name a directory that you may read in full")
	}
	slices.SortFunc(t.modules, tfconfig.ComparePaths)
	t.modules = slices.Compact(t.modules)
	return t, nil
}

func (t *tree) addIgnored(ctx context.Context, dir string) {
	git := sys.Command(ctx, "git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	git.Dir = dir
	paths, _ := git.Output() // outside a repository, nothing is ignored
	for path := range strings.SplitSeq(string(paths), "\x00") {
		t.ignored[filepath.Join(dir, path)] = true
	}
}

// LacksGit reports whether dir says what git ignores, and there is no git to ask.
func LacksGit(dir string) bool {
	_, err := exec.LookPath("git")
	return err != nil && exists(filepath.Join(dir, ".gitignore"))
}

// IsIgnored reports whether git would leave out a file below dir.
func IsIgnored(ctx context.Context, dir, file string) bool {
	name, _ := filepath.Rel(dir, file)
	git := sys.Command(ctx, "git", "check-ignore", "-q", "--", filepath.ToSlash(name)) //nolint:gosec // the name cannot become a flag
	git.Dir = dir
	return git.Run() == nil
}

// canonical returns the one name that all paths to a file share.
func canonical(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if resolved, err := sys.RealPath(path); err == nil {
		return resolved
	}
	return path
}
