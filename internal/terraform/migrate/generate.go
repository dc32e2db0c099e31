package migrate

import (
	"bytes"
	"cmp"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

const byHand = "write its exec block by hand: `kube-cred terraform TARGET` prints one"

// generated is the part of a module that one of Terragrunt's files writes.
type generated struct {
	// files are the heredocs, each below as many empty lines as give it the numbers of Terragrunt's file.
	files  []*tfconfig.File
	spans  []tfconfig.Span
	margin []int
	// last has the interpolations of them all.
	last heredoc
	// label is that of the first generate block with a provider for a cluster.
	label string
}

// readGenerated takes the heredocs that can be written back, or else the skeletons of all.
func readGenerated(file *tfconfig.File, skeletons bool) (g generated) {
	for _, generate := range file.Generates() {
		h, exact := readHeredoc(file.Text, generate.Contents, g.last.interpolations)
		above, text := strings.Repeat(newlineOf(string(file.Text)), posAt("", file.Text, h.span.Start).Line-1), h.terraform
		if skeletons {
			text = h.skeleton()
		}
		parsed := tfconfig.Parse(file.Name, []byte(above+text))
		if parsed.Broken != nil || !exact && !skeletons {
			continue
		}
		if !skeletons {
			parsed.Frozen = file.Frozen
		}
		if generatedProvider.MatchString(text) {
			g.label = cmp.Or(g.label, regexp.MustCompile(`\W`).ReplaceAllString(generate.Label, "_"))
		}
		g.files, g.spans, g.margin, g.last = append(g.files, parsed), append(g.spans, h.span), append(g.margin, len(above)), h
	}
	return g
}

// planner names the provider's resource after the generate block, since the module may have one too.
func (g generated) planner(options Options, around surroundings) *planner {
	p := newPlanner(options, around)
	p.plan.generated, p.installer = true, tfwrite.Installer("generated_"+g.label)
	return p
}

// plan rewrites the providers in a file's generate blocks. One edit does it, so it needs no journal.
func (t terragrunt) plan(file *tfconfig.File, options Options) (*Plan, error) {
	g := readGenerated(file, false)
	p := g.planner(options, t.surroundings)
	after, err := p.rewriteProviders(tfconfig.NewModule(g.files, false))
	if err != nil {
		return nil, err
	}
	var edits, shownBefore, shownAfter []edit
	for i, before := range g.files {
		if text := after.Files[i].Text; !bytes.Equal(text, before.Text) {
			text = keepFormatted(before.Text, text)
			inFile := func(terraform string) edit {
				return edit{span: g.spans[i], text: g.last.restore(terraform[g.margin[i]:])}
			}
			edits = append(edits, inFile(string(text)))
			shownBefore = append(shownBefore, inFile(strings.Join(shownLines(before.Text, before.Text), "")))
			shownAfter = append(shownAfter, inFile(strings.Join(shownLines(text, before.Text), "")))
		}
	}
	p.plan.Dir, p.plan.stages = filepath.Dir(file.Name), nil
	if text := string(file.Text); len(edits) > 0 {
		more := g.requirement(&p.plan, after, text)
		p.plan.Changes = []Change{{
			Name: file.Name, Before: file.Text, After: []byte(apply(text, edits) + more),
			shownBefore: slices.Collect(strings.Lines(apply(text, shownBefore))), shownAfter: slices.Collect(strings.Lines(apply(text, shownAfter) + more)),
		}}
		p.plan.stages = [][]Change{p.plan.Changes}
	}
	for _, address := range p.plan.Stored {
		p.caveat(after.Definitions(address)[0].At.Remarkf("%s stays, since the module may use it, so its credential is still written to the state", address).WithFix("remove it if nothing does"))
	}
	p.leaveUnread(file, g.spans)
	p.suggest(file)
	return &p.plan, nil
}

// requirement returns a generate block that names the provider, if none does. It
// writes an override, since a module may have only one other required_providers.
func (g generated) requirement(plan *Plan, after *tfconfig.Module, text string) string {
	if plan.ProviderSource == "" || len(after.Definitions(tfconfig.Address{Kind: tfconfig.Requirement, Name: tfwrite.OwnProviderName})) > 0 {
		return ""
	}
	name := g.label + "_" + tfwrite.OwnProviderName
	block := "\ngenerate \"" + name + "\" {\n  path      = \"" + name + "_override.tf\"\n  if_exists = \"overwrite_terragrunt\"\n  contents  = <<EOF\n" +
		tfwrite.Requirements(plan.ProviderSource) + "\nEOF\n}\n"
	if !strings.HasSuffix(text, "\n") {
		block = "\n" + block
	}
	return strings.ReplaceAll(block, "\n", newlineOf(text))
}

// leaveUnread names the provider blocks that lie outside the spans.
func (p *planner) leaveUnread(file *tfconfig.File, read []tfconfig.Span) {
	for _, found := range generatedProvider.FindAllSubmatchIndex(file.Text, -1) {
		if slices.ContainsFunc(read, func(span tfconfig.Span) bool { return within(tfconfig.Span{Start: found[0], End: found[1]}, span) }) {
			continue
		}
		block := tfconfig.Block{
			Address: tfconfig.Address{Kind: tfconfig.Provider, Type: string(file.Text[found[2]:found[3]])},
			At:      posAt(file.Name, file.Text, found[0]),
		}
		p.plan.Left = append(p.plan.Left, Left{Block: block, Why: block.At.Remarkf("Terragrunt computes more of it than its values").WithFix(byHand)})
	}
}

// suggest gives the blocks that are left the text that they would get, were the
// file all that there is of the module, and had Terragrunt no part in it.
func (p *planner) suggest(file *tfconfig.File) {
	if len(p.plan.Left) == 0 || p.remote != nil && !p.AllowRemote && !p.Provider {
		return
	}
	g, options := readGenerated(file, true), p.Options
	options.Gateway, options.Provider = nil, false
	other := g.planner(options, surroundings{})
	other.suggests = true
	before := tfconfig.NewModule(g.files, true)
	after, err := other.rewriteProviders(before)
	if err != nil {
		return
	}
	for i, was := range before.Blocks(tfconfig.Provider) {
		left := slices.IndexFunc(p.plan.Left, func(left Left) bool { return left.At == was.At })
		if left < 0 || !slices.ContainsFunc(other.plan.Migrated, func(migrated tfconfig.Block) bool { return migrated.At == was.At }) {
			continue
		}
		block := after.Blocks(tfconfig.Provider)[i]
		lines := shownLines(block.File.Text, was.File.Text)[block.At.Line-1 : posAt("", block.File.Text, block.Span().End).Line]
		why := *p.plan.Left[left].Why
		why.Fix = "paste the block below in its place. Keep the lines that Terragrunt computes and the values shown as " + elided + ", and add to args any role or profile that another file gives the cloud's provider"
		if readOwnProvider(block).client() == tfwrite.Helm3 {
			why.Fix += ". Without a guard, a failed login plans its releases anew: see docs/guides/terraform.md"
		}
		p.plan.Left[left].Why, p.plan.Left[left].Paste = &why, g.last.restore(strings.Join(lines, ""))
	}
}

// checkNotGenerated refuses what takes more than a generate block can show or hold.
func (p *planner) checkNotGenerated(r *rewrite) error {
	if p.plan.generated && p.Gateway != nil {
		return r.provider.At.Remarkf("Terragrunt generates it, so the cluster's resource cannot be found for the gateway").WithFix(byHand)
	}
	return nil
}

var pendingHost = regexp.MustCompile(`\b(module|aws_\w+|google_\w+|azurerm_\w+|local)\.`)

// generatedGuard reads through a kubernetes provider, since Terragrunt can write no chart's directory.
func (p *planner) generatedGuard(module *tfconfig.Module, r *rewrite) (string, error) {
	if p.suggests {
		return "", nil
	}
	twins, host := r.twins(module), r.connection.Get("host")
	origin, _ := host.Trace("") // which is zero for a constant
	if len(twins) == 0 || r.when.IsSet() || r.connection.When.IsSet() || r.atGateway || origin.Kind != tfconfig.Data && pendingHost.MatchString(host.Follow().Source()) {
		return "", r.provider.At.Remarkf("Terragrunt generates it, so its guard needs a kubernetes provider with the same settings beside it, and a cluster that exists").
			WithFix("add that provider, or move the block into the module, and run this again")
	}
	return tfwrite.VersionGuard(cmp.Or(r.provider.Name, "helm")+"_"+string(p.installer)+"_guard", twins[0].Name), nil
}
