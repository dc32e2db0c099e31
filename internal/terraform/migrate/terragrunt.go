package migrate

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
)

var (
	// terragruntSource takes the last part of a path, since the rest is often computed.
	terragruntSource  = regexp.MustCompile(`(?m)^\s*source\s*=.*/([\w.-]+?)(?:/+\.?)?(?:\?.*)?"`)
	terragruntRemote  = regexp.MustCompile(`(?m)^[ \t]*(?:backend[ =]+"remote"|cloud\s*\{)`)
	generatedProvider = regexp.MustCompile(`(?m)^[ \t]*provider\s+"(kubernetes|helm|kubectl)"`)
)

const byHand = "write its exec block by hand: `kube-cred terraform TARGET` prints one"

// terragrunt is what a repository's .hcl files say.
type terragrunt struct {
	sources map[string]bool
	// remote counts for every file, since any may include the one that has it.
	remote *tfconfig.Remark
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

// plan swaps the programs in a file's generate blocks. One edit does it, so it needs no journal.
func (t terragrunt) plan(file *tfconfig.File, options Options) (*Plan, error) {
	p := newPlanner(options, t.remote)
	p.plan.Dir, p.plan.generated = filepath.Dir(file.Name), true
	var read []tfconfig.Span
	var edits, shownBefore, shownAfter []edit
	for _, contents := range file.GeneratedContents() {
		h, ok := readHeredoc(file.Text, contents)
		above := strings.Repeat("\n", posAt("", file.Text, h.span.Start).Line-1) // so that the lines have the file's numbers
		if newlineOf(string(file.Text)) != "\n" {
			above = strings.ReplaceAll(above, "\n", "\r\n")
		}
		before := tfconfig.Parse(file.Name, []byte(above+h.terraform))
		if before.Frozen = file.Frozen; !ok || before.Broken != nil {
			continue
		}
		read = append(read, h.span)
		after, err := p.rewriteProviders(tfconfig.NewModule([]*tfconfig.File{before}, false))
		if err != nil {
			return nil, err
		}
		if text := after.Files[0].Text; !bytes.Equal(text, before.Text) {
			text = keepFormatted(before.Text, text)
			inFile := func(terraform string) edit { return edit{span: h.span, text: h.restore(terraform[len(above):])} }
			edits = append(edits, inFile(string(text)))
			shownBefore = append(shownBefore, inFile(strings.Join(shownLines(before.Text, before.Text), "")))
			shownAfter = append(shownAfter, inFile(strings.Join(shownLines(text, before.Text), "")))
		}
	}
	if text := string(file.Text); len(edits) > 0 {
		p.plan.Changes = []Change{{
			Name: file.Name, Before: file.Text, After: []byte(apply(text, edits)),
			shownBefore: slices.Collect(strings.Lines(apply(text, shownBefore))), shownAfter: slices.Collect(strings.Lines(apply(text, shownAfter))),
		}}
		p.plan.stages = [][]Change{p.plan.Changes}
	}
	p.leaveUnread(file, read)
	return &p.plan, nil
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
		p.plan.Left = append(p.plan.Left, Left{block, block.At.Remarkf("Terragrunt computes more of it than its values").WithFix(byHand)})
	}
}

// checkNotGenerated refuses what takes more than a generate block can show or hold.
func (p *planner) checkNotGenerated(r *rewrite) error {
	switch at := r.provider.At; {
	case !p.plan.generated:
		return nil
	case r.client() == tfwrite.Helm3:
		return at.Remarkf("Terragrunt generates it, and its guard needs a chart in the module").WithFix("move the block into the module, and run this again")
	case p.Gateway != nil:
		return at.Remarkf("Terragrunt generates it, so the cluster's resource cannot be found for the gateway").WithFix(byHand)
	case r.exec == nil:
		return at.Remarkf("Terragrunt generates it, so another file may configure or use %s", r.from.Address).WithFix(byHand)
	}
	return nil
}
