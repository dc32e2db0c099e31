package migrate

import (
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

// suggest gives the blocks that are left the text that they would get, were the
// file all that there is of the module, and had Terragrunt no part in it.
func (p *planner) suggest(file *tfconfig.File) {
	if len(p.plan.Left) == 0 || p.remote != nil && !p.AllowRemote && !p.Provider {
		return
	}
	g, options := readGenerated(file, file.Generates(), true), p.Options
	options.Gateway, options.Provider = nil, false
	other := newPlanner(options, surroundings{})
	other.plan.generated, other.suggests = true, true
	before := tfconfig.NewModule(g.files, true)
	after, err := other.rewriteProviders(before)
	if err != nil {
		return
	}
	for i, was := range before.Blocks(tfconfig.Provider) {
		isThis := func(left Left) bool { return left.At == was.At }
		found := slices.IndexFunc(p.plan.Left, isThis)
		if found < 0 {
			continue
		}
		left, block := &p.plan.Left[found], after.Blocks(tfconfig.Provider)[i]
		if refused := slices.IndexFunc(other.plan.Left, isThis); refused >= 0 {
			left.Why = other.plan.Left[refused].Why
		} else if slices.ContainsFunc(other.plan.Migrated, Left{Block: was}.is) {
			lines := shownLines(block.File.Text, was.File.Text)[block.At.Line-1 : posAt("", block.File.Text, block.Span().End).Line]
			left.Why = left.Why.At.Remarkf("%s", left.Why.Text).WithFix(pasteHint(block, len(other.plan.Stored) > 0))
			left.Paste = g.last.restore(strings.Join(lines, ""))
		}
	}
}

func pasteHint(block tfconfig.Block, fromDataSource bool) string {
	hint := "paste the block below in its place, and put back the lines that Terragrunt computes and the values shown as " + elided
	if fromDataSource {
		hint += ". Check its role and profile first: it has those that this file gives the cloud's provider, as if every %{ if } held and nothing were disabled or replaced"
	}
	if readOwnProvider(block).client() == tfwrite.Helm3 {
		hint += `. Add a kubernetes provider with the same settings and data "kubernetes_server_version" "guard" {}, or a failed login plans its releases anew`
	}
	return hint + ". Then run this again, which adds what the block still lacks, such as the form of --provider"
}
