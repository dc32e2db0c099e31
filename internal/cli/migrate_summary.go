package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
)

// What became of a module, or would.
const (
	statusMigrated = "migrated"
	statusPartly   = "partly migrated"
	statusLeft     = "left"
	statusDone     = "already done"
	statusNothing  = "nothing to do"
)

// migrationSummary is what `migrate --json` prints.
type migrationSummary struct {
	Written bool            `json:"written"`
	Modules []moduleSummary `json:"modules"`
	Needs   []string        `json:"needs"`
	Copies  []string        `json:"copies"`
}

type moduleSummary struct {
	Dir      string    `json:"dir"`
	Status   string    `json:"status"`
	Files    []string  `json:"files"`
	Migrated []finding `json:"migrated"`
	Left     []finding `json:"left"`
	Unread   []finding `json:"unread"`
	Notes    []finding `json:"notes"`
	Removed  []string  `json:"removed"`
}

type finding struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Block   string `json:"block,omitempty"`
	Message string `json:"message,omitempty"`
	Hint    string `json:"hint,omitempty"`
	Paste   string `json:"paste,omitempty"`
}

func statusOf(plan *migrate.Plan) string {
	switch left := len(plan.Left)+len(plan.Unread) > 0; {
	case !plan.IsEmpty() && left:
		return statusPartly
	case !plan.IsEmpty():
		return statusMigrated
	case left:
		return statusLeft
	case len(plan.Done) > 0:
		return statusDone
	}
	return statusNothing
}

func (r migrationReport) summary() moduleSummary {
	s := moduleSummary{
		Dir: r.plan.Dir, Status: statusOf(r.plan),
		Files: []string{}, Migrated: []finding{}, Left: []finding{}, Unread: []finding{}, Notes: []finding{}, Removed: []string{},
	}
	found := func(block string, remark *tfconfig.Remark) finding {
		at := r.at(remark.At)
		return finding{File: at.File, Line: at.Line, Block: block, Message: remark.Text, Hint: remark.Fix}
	}
	for _, change := range r.plan.Changes {
		s.Files = append(s.Files, change.Name)
	}
	if r.plan.Chart != "" {
		s.Files = append(s.Files, r.plan.Chart)
	}
	for _, block := range r.plan.Migrated {
		s.Migrated = append(s.Migrated, found(block.String(), &tfconfig.Remark{At: block.At}))
	}
	for _, left := range r.plan.Left {
		item := found(left.String(), left.Why)
		item.Paste = left.Paste
		s.Left = append(s.Left, item)
	}
	for _, why := range r.plan.Unread {
		s.Unread = append(s.Unread, found("", why))
	}
	for _, caveat := range r.plan.Caveats {
		s.Notes = append(s.Notes, found("", caveat))
	}
	for _, backend := range r.plan.Backends {
		s.Notes = append(s.Notes, found("", backend.At.Remarkf("this backend needs a token, unless KUBE_CONFIG_PATH names a kubeconfig").WithFix("run this without --json for the steps")))
	}
	for _, address := range r.plan.Removed {
		s.Removed = append(s.Removed, address.String())
	}
	return s
}

func (m migration) printJSON() {
	summary := migrationSummary{Written: m.saved, Needs: append([]string{}, m.needs()...), Copies: append([]string{}, m.originals.Copies...)}
	for _, plan := range m.plans {
		summary.Modules = append(summary.Modules, m.reportOf(plan).summary())
	}
	printJSON(m.out, summary)
}

// printTable has a row for each module with a provider block, and the first reason why one was left.
func (m migration) printTable() {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "MODULE\tSTATUS\tWHY")
	counts := map[string]int{}
	for _, plan := range m.plans {
		s, why := m.reportOf(plan).summary(), ""
		if reasons := slices.Concat(s.Left, s.Unread); len(reasons) > 0 {
			why = reasons[0].Message
		} else if len(s.Notes) == 1 {
			why = "see the note above"
		} else if len(s.Notes) > 1 {
			why = "see the notes above"
		}
		if counts[s.Status]++; s.Status != statusNothing {
			fmt.Fprintf(table, "%s\t%s\t%s\n", withoutControls(s.Dir), s.Status, withoutControls(why))
		}
	}
	_ = table.Flush() // a Builder never fails
	for line := range strings.Lines(text.String()) {
		m.out.printf("%s\n", strings.TrimRight(line, " \n"))
	}
	var totals []string
	for _, status := range []string{statusMigrated, statusPartly, statusDone, statusLeft, statusNothing} {
		if counts[status] > 0 {
			totals = append(totals, fmt.Sprintf("%d %s", counts[status], strings.Replace(status, "nothing", "with nothing", 1)))
		}
	}
	if !m.saved {
		totals[len(totals)-1] += "; nothing was written"
	}
	m.out.printf("\n%s: %s\n", counted(len(m.plans), "module"), strings.Join(totals, ", "))
}
