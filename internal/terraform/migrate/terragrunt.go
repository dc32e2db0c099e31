package migrate

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"regexp"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

var (
	// terragruntSource takes the last part of a path, since the rest is often computed.
	terragruntSource  = regexp.MustCompile(`(?m)^\s*source\s*=.*/([\w.-]+?)(?:/+\.?)?(?:\?.*)?"`)
	terragruntRemote  = regexp.MustCompile(`(?m)^[ \t]*(?:backend[ =]+"remote"|cloud\s*\{)`)
	terragruntVersion = regexp.MustCompile(`(?m)^[ \t]*(?:required_version|terraform_version_constraint)\s*=\s*"([^"$]*)"`)
	generatedProvider = regexp.MustCompile(`(?m)^[ \t]*provider\s+"(kubernetes|helm|kubectl)"`)
)

// terragrunt is what a repository's .hcl files say.
type terragrunt struct {
	sources map[string]bool
	// surroundings count for every file, since any may include the one that has them.
	surroundings
	// generating are the files with a provider block in them.
	generating []*tfconfig.File
}

func readTerragrunt(names []string) terragrunt {
	t := terragrunt{sources: map[string]bool{}}
	for _, name := range names {
		text, _ := os.ReadFile(name) // Terragrunt reports one that it needs
		for _, found := range terragruntSource.FindAllSubmatch(text, -1) {
			t.sources[string(found[1])] = true
		}
		if found := terragruntRemote.FindIndex(text); found != nil {
			t.remote = remoteRemark(posAt(name, text, found[0]), "backend")
		}
		for _, found := range terragruntVersion.FindAllSubmatchIndex(text, -1) {
			t.tooOld = cmp.Or(t.tooOld, checkVersion(posAt(name, text, found[0]), string(text[found[2]:found[3]])))
		}
		if generatedProvider.Match(text) {
			t.generating = append(t.generating, tfconfig.ReadFile(name))
		}
	}
	return t
}

func posAt(name string, text []byte, offset int) tfconfig.Pos {
	return tfconfig.Pos{File: name, Line: 1 + bytes.Count(text[:offset], []byte("\n"))}
}

// wraps reports whether Terragrunt may run the module, and so give it its providers.
func (t terragrunt) wraps(dir string) bool {
	return t.sources[filepath.Base(canonical(dir))] || exists(filepath.Join(dir, "terragrunt.hcl"))
}
