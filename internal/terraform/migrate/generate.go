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

// notInName matches what a label may hold, and a name may not.
var notInName = regexp.MustCompile(`\W`)

const byHand = "write its exec block by hand: `kube-cred terraform TARGET` prints one"

// generated is a part of a module that one of Terragrunt's files writes, all of it or none.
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
func readGenerated(file *tfconfig.File, generates []tfconfig.Generate, skeletons bool) (g generated) {
	for _, generate := range generates {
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
			g.label = cmp.Or(g.label, notInName.ReplaceAllString(generate.Label, "_"))
		}
		g.files, g.spans, g.margin, g.last = append(g.files, parsed), append(g.spans, h.span), append(g.margin, len(above)), h
	}
	return g
}

// parts sets apart each generate block that some run may lack, or that a unit may replace.
func (t *terragrunt) parts(config *terragruntConfig) []generated {
	groups := [][]tfconfig.Generate{nil}
	for _, generate := range config.file.Generates() {
		if generate.MayBeSkipped || t.labels[generate.Label] > 1 && slices.Contains(t.shared, config) {
			groups = append(groups, []tfconfig.Generate{generate})
		} else {
			groups[0] = append(groups[0], generate)
		}
	}
	parts := make([]generated, len(groups))
	for i, group := range groups {
		parts[i] = readGenerated(config.file, group, false)
	}
	return parts
}

// plan rewrites the providers in a file's generate blocks. One edit does it, so it needs no journal.
func (t *terragrunt) plan(config *terragruntConfig, options Options) (*Plan, error) {
	p, file := newPlanner(options, surroundings{}), config.file
	if file.Broken != nil {
		return &Plan{Dir: filepath.Dir(file.Name), Unread: []*tfconfig.Remark{file.Broken}}, nil //nolint:nilerr // it goes in the report
	}
	var others []tfconfig.GeneratedProvider
	for _, other := range t.around(config) {
		p.surroundings = p.or(other.surroundings)
		for _, provider := range other.providers {
			provider.Replaces = provider.mayOverride()
			others = append(others, provider.GeneratedProvider)
		}
		for _, provider := range other.beside {
			if provider.mayOverride() {
				others = append(others, provider.GeneratedProvider)
			}
		}
	}
	p.plan.generated = true
	var read []tfconfig.Span
	var edits, shownBefore, shownAfter []edit
	var requirement string
	for _, g := range t.parts(config) {
		module := tfconfig.NewModule(g.files, false)
		module.Generated, p.installer, p.plan.Stored = others, tfwrite.Installer("generated_"+g.label), nil // the module may have a "this"
		after, err := p.rewriteProviders(module)
		if err != nil {
			return nil, err
		}
		for i, before := range g.files {
			if text := after.Files[i].Text; !bytes.Equal(text, before.Text) {
				text = keepFormatted(before.Text, text)
				inFile := func(terraform string) edit {
					return edit{span: g.spans[i], text: g.last.restore(terraform[g.margin[i]:])}
				}
				edits = append(edits, inFile(string(text)))
				shownBefore = append(shownBefore, inFile(strings.Join(shownLines(before.Text, before.Text), "")))
				shownAfter = append(shownAfter, inFile(strings.Join(shownLines(text, before.Text), "")))
				requirement = cmp.Or(requirement, g.requirement(&p.plan, after, string(file.Text)))
			}
		}
		for _, address := range p.plan.Stored {
			p.caveat(staysGenerated(module.Definitions(address)[0]))
		}
		read = append(read, g.spans...)
	}
	p.plan.Dir, p.plan.stages = filepath.Dir(file.Name), nil
	if text := string(file.Text); len(edits) > 0 {
		p.plan.Changes = []Change{{
			Name: file.Name, Before: file.Text, After: []byte(apply(text, edits) + requirement),
			shownBefore: slices.Collect(strings.Lines(apply(text, shownBefore))), shownAfter: slices.Collect(strings.Lines(apply(text, shownAfter) + requirement)),
		}}
		p.plan.stages = [][]Change{p.plan.Changes}
	}
	p.leaveUnread(file, read)
	p.suggest(file)
	return &p.plan, nil
}

func staysGenerated(data tfconfig.Block) *tfconfig.Remark {
	return data.At.Remarkf("%s stays, since the module may use it, so its credential is still written to the state", data.Address).WithFix("remove it if nothing does")
}

var mapForm = regexp.MustCompile(`(?m)^generate\s*=`)

// requirement returns a generate block that names the provider, if none does. It
// writes an override, since a module may have only one other required_providers.
func (g generated) requirement(plan *Plan, after *tfconfig.Module, text string) string {
	if plan.ProviderSource == "" || strings.Contains(text, tfwrite.OwnProviderName+"_override.tf") || len(after.Definitions(tfconfig.Address{Kind: tfconfig.Requirement, Name: tfwrite.OwnProviderName})) > 0 {
		return ""
	}
	name := g.label + "_" + tfwrite.OwnProviderName
	block := "\ngenerate \"" + name + "\" {\n  path      = \"" + name + "_override.tf\"\n  if_exists = \"overwrite_terragrunt\"\n  contents  = <<EOF\n" +
		tfwrite.Requirements(plan.ProviderSource) + "\nEOF\n}\n"
	if mapForm.MatchString(text) { // beside which Terragrunt takes no block
		plan.Caveats = append(plan.Caveats, after.Blocks(tfconfig.Provider)[0].At.Remarkf("the module does not require the kubecred provider yet").
			WithFix("add "+tfwrite.OwnProviderName+` = { source = "`+plan.ProviderSource+`" } to its required_providers`))
		return ""
	}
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

// checkNotGenerated refuses what takes more than a generate block can show or hold.
func (p *planner) checkNotGenerated(r *rewrite) error {
	if p.isFragment && r.exec == nil && !isWithin(r.provider.File, r.from) {
		return r.provider.At.Remarkf("Terragrunt copies its file into other modules, which may define %s or its provider otherwise", r.from.Address).WithFix(byHand)
	}
	if p.plan.generated && p.Gateway != nil {
		return r.provider.At.Remarkf("Terragrunt generates it, so the cluster's resource cannot be found for the gateway").WithFix(byHand)
	}
	return nil
}

// isWithin reports whether the file has the data source and every provider block of its module.
func isWithin(file *tfconfig.File, data tfconfig.Instance) bool {
	providers := data.Module().Blocks(tfconfig.Provider)
	return data.File == file && slices.ContainsFunc(providers, func(b tfconfig.Block) bool { return !isHandled(b) }) &&
		!slices.ContainsFunc(providers, func(b tfconfig.Block) bool { return b.File != file })
}

var pendingHost = regexp.MustCompile(`\b(module|aws_\w+|google_\w+|azurerm_\w+|local)\.`)

// generatedGuard reads through a kubernetes provider, since Terragrunt can write no chart's directory.
func (p *planner) generatedGuard(module *tfconfig.Module, r *rewrite) (string, error) {
	if p.suggests {
		return "", nil
	}
	twins, host := r.twins(module), r.connection.Get("host")
	twins = slices.DeleteFunc(twins, func(twin tfconfig.Block) bool { return p.isFragment && twin.File != r.provider.File })
	origin, _ := host.Trace("") // which is zero for a constant
	if len(twins) == 0 || r.when.IsSet() || r.connection.When.IsSet() || r.atGateway || origin.Kind != tfconfig.Data && pendingHost.MatchString(host.Follow().Source()) {
		return "", r.provider.At.Remarkf("Terragrunt generates it, so its guard needs a kubernetes provider with the same settings beside it, and a cluster that exists").
			WithFix("add that provider, or move the block into the module, and run this again")
	}
	return tfwrite.VersionGuard(cmp.Or(r.provider.Name, "helm")+"_"+string(p.installer)+"_guard", twins[0].Name), nil
}
