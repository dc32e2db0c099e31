package migrate

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

var (
	// terragruntSource takes the last part of a path, since the rest is often computed.
	terragruntSource  = regexp.MustCompile(`(?m)^\s*source\s*=.*/([\w.-]+?)(?:/+\.?)?(?:\?.*)?"`)
	generatedProvider = regexp.MustCompile(`(?m)^[ \t]*provider\s+"(kubernetes|helm|kubectl)"`)
)

// readTerragrunt tells which modules Terragrunt may run. For each file that
// generates a provider block, it returns a plan that leaves it and says so.
func readTerragrunt(files []string) (wrapped func(dir string) bool, plans []*Plan) {
	sources := map[string]bool{}
	for _, name := range files {
		text, _ := os.ReadFile(name) // Terragrunt reports one that it needs
		for _, found := range terragruntSource.FindAllSubmatch(text, -1) {
			sources[string(found[1])] = true
		}
		if bytes.Contains(text, []byte("kube-cred")) {
			continue
		}
		plan := &Plan{Dir: filepath.Dir(name)}
		for _, found := range generatedProvider.FindAllSubmatchIndex(text, -1) {
			block := tfconfig.Block{
				Address: tfconfig.Address{Kind: tfconfig.Provider, Type: string(text[found[2]:found[3]])},
				At:      tfconfig.Pos{File: name, Line: 1 + bytes.Count(text[:found[0]], []byte("\n"))},
			}
			plan.Left = append(plan.Left, Left{block, block.At.Remarkf("Terragrunt generates it, and migrate does not edit that").
				WithFix("write its exec block by hand: `kube-cred terraform TARGET` prints one")})
		}
		if len(plan.Left) > 0 {
			plans = append(plans, plan)
		}
	}
	return func(dir string) bool {
		return sources[filepath.Base(canonical(dir))] || exists(filepath.Join(dir, "terragrunt.hcl"))
	}, plans
}
