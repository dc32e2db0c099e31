package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// migration is what a run did, or would do, to all of its modules.
type migration struct {
	out       *output
	plans     []*migrate.Plan
	gateway   *tfwrite.Gateway
	saved     bool
	originals migrate.Originals
}

// migrationReport tells of one module.
type migrationReport struct {
	out   *output
	plan  *migrate.Plan
	saved bool
}

func (m migration) reportOf(plan *migrate.Plan) migrationReport {
	return migrationReport{m.out, plan, m.saved}
}

func (m migration) print(asTable bool) {
	var shown []string
	for _, plan := range m.plans {
		for _, change := range plan.Changes {
			if change.Name = migrate.RealName(change.Name); !slices.Contains(shown, change.Name) {
				shown = append(shown, change.Name)
				m.reportOf(plan).printDiff(change.Diff())
			}
		}
		if plan.Chart != "" {
			m.reportOf(plan).printDiff(plan.ChartDiff())
		}
		m.reportOf(plan).printRemarks()
	}
	if asTable {
		m.out.printf("\n")
		m.printTable()
	} else {
		m.reportOf(m.plans[0]).printSummary()
	}
	m.printEnding()
}

func (m migration) printEnding() {
	if m.saved && slices.ContainsFunc(m.plans, func(plan *migrate.Plan) bool { return len(plan.Stored) > 0 }) {
		m.out.printf("earlier states, such as terraform.tfstate.backup, keep the old credential: rotate one that does not expire\n")
	}
	if len(m.originals.Copies) > 0 {
		m.out.printf("to undo, copy back %s\n", withoutControls(strings.Join(m.originals.Copies, ", ")))
	}
	if len(m.originals.InGit) > 0 {
		m.out.printf("to undo, git restore %s\n", withoutControls(shell.Join(m.originals.InGit...)))
	}
	if needs := m.needs(); len(needs) > 0 {
		m.out.printf("\nbefore you merge, every runner and laptop needs:\n  - %s\n", strings.Join(needs, "\n  - "))
	}
}

// needs are for whoever merges the change, since it then runs on other machines.
func (m migration) needs() []string {
	if !slices.ContainsFunc(m.plans, func(plan *migrate.Plan) bool { return !plan.IsEmpty() }) {
		return nil
	}
	var needs []string
	if needPath(m.plans) {
		needs = append(needs, "kube-cred and kube-credd on PATH, of this version or a later one")
		if m.gateway != nil && !m.gateway.Insecure {
			needs = append(needs, "`kube-cred gateway init`, run once")
		}
	}
	if slices.ContainsFunc(m.plans, func(plan *migrate.Plan) bool { return plan.ProviderSource != "" }) {
		needs = append(needs, "Terraform 1.10 or OpenTofu 1.11, or a later one", "the new lock files: run `terraform init` in each module, and commit them")
	}
	if slices.ContainsFunc(m.plans, func(plan *migrate.Plan) bool { return plan.ProviderSource == tfwrite.OwnProviderSource }) {
		needs = append(needs, "a mirror that has "+tfwrite.OwnProviderSource+", which no public registry has yet; or name a private registry with --provider-source")
	}
	if slices.ContainsFunc(m.plans, func(plan *migrate.Plan) bool { return plan.Chart != "" }) {
		needs = append(needs, "each new "+tfwrite.GuardChartDir+" directory, so commit it too")
	}
	for _, plan := range m.plans {
		for _, need := range plan.Open {
			if !slices.Contains(needs, need) {
				needs = append(needs, need)
			}
		}
	}
	return needs
}

func needPath(plans []*migrate.Plan) bool {
	return slices.ContainsFunc(plans, func(plan *migrate.Plan) bool { return plan.NeedsPath })
}

func (r migrationReport) printRemarks() {
	for _, why := range r.plan.Unread {
		r.line("%s: left this file alone: %s", r.at(why.At), why.Text)
	}
	for _, left := range r.plan.Left {
		r.line("%s: left %s alone", r.at(left.At), left.Address)
		r.remark("  ", left.Why)
		for line := range strings.Lines(left.Paste) {
			r.line("%s", line)
		}
	}
	for _, caveat := range r.plan.Caveats {
		r.remark("note: ", caveat)
	}
	for _, backend := range r.plan.Backends {
		r.printBackendSteps(backend)
	}
}

// at gives a line as the file now has it.
func (r migrationReport) at(pos tfconfig.Pos) tfconfig.Pos {
	if r.saved {
		return r.plan.After(pos)
	}
	return pos
}

// line keeps a module's names from driving the terminal.
func (r migrationReport) line(format string, args ...any) {
	r.out.printf("%s\n", withoutControls(fmt.Sprintf(format, args...)))
}

func withoutControls(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return -1
		}
		return r
	}, text)
}

func (r migrationReport) remark(prefix string, remark *tfconfig.Remark) {
	r.line("%s%s: %s", prefix, r.at(remark.At), remark.Text)
	if remark.Fix != "" {
		r.line("  hint: %s", remark.Fix)
	}
}

// printDiff keeps every byte in a pipe, so that patch takes it.
func (r migrationReport) printDiff(diff string) {
	for line := range strings.Lines(diff) {
		if line = strings.TrimSuffix(line, "\n"); isTerminal(r.out.file) {
			line = withoutControls(line)
		}
		switch {
		case strings.HasPrefix(line, "--- "), strings.HasPrefix(line, "+++ "), strings.HasPrefix(line, "@@"):
			line = r.out.paint(bold, line)
		case strings.HasPrefix(line, "-"):
			line = r.out.paint(red, line)
		case strings.HasPrefix(line, "+"):
			line = r.out.paint(green, line)
		}
		r.out.printf("%s\n", line)
	}
	r.out.printf("\n")
}

func (r migrationReport) printBackendSteps(backend migrate.Backend) {
	r.line("%s: unless KUBE_CONFIG_PATH names a kubeconfig, this backend needs a token. To do without:", r.at(backend.At))
	r.line("  1. Write a kubeconfig for the cluster that holds the state: kube-cred kubeconfig TARGET -o %s", backendKubeconfig)
	removal := ""
	if len(backend.Remove) > 0 {
		removal = ", and remove " + strings.Join(backend.Remove, ", ")
	}
	r.line("  2. In the backend, set config_path = %q%s", backendKubeconfig, removal)
	r.line("  3. Unset KUBE_TOKEN and KUBE_HOST, and drop any -backend-config that passes them")
	r.line("  4. Run terraform init -reconfigure, and check that terraform state list shows what it did")
}

func (r migrationReport) printSummary() {
	blocks := counted(len(r.plan.Migrated), "provider block")
	if len(r.plan.Migrated) == 0 {
		blocks = "the kubecred provider's declaration"
	}
	var removed []string
	for _, address := range r.plan.Removed {
		removed = append(removed, address.String())
	}
	switch {
	case r.plan.Resumes() && len(r.plan.Migrated) == 0 && r.saved:
		r.line("finished an interrupted migration")
	case r.plan.Resumes() && len(r.plan.Migrated) == 0:
		r.line("would finish an interrupted migration; nothing was written")
	case len(r.plan.Changes) == 0 && r.plan.Chart != "":
	case len(r.plan.Changes)+len(r.plan.Left) == 0:
		r.line("nothing to change")
	case len(r.plan.Changes) == 0:
		r.line("changed nothing")
	case r.saved && removed != nil:
		r.line("changed %s and removed %s", blocks, strings.Join(removed, ", "))
	case r.saved:
		r.line("changed %s", blocks)
	case removed != nil:
		r.line("would change %s and remove %s; nothing was written", blocks, strings.Join(removed, ", "))
	default:
		r.line("would change %s; nothing was written", blocks)
	}
	if r.plan.Chart != "" && r.saved {
		r.line("wrote %s, which the helm provider's guard needs", r.plan.Chart)
	} else if r.plan.Chart != "" {
		r.line("would write %s, which the helm provider's guard needs", r.plan.Chart)
	}
	if len(r.plan.Left) > 0 {
		r.line("left %s alone: see above", counted(len(r.plan.Left), "provider block"))
	}
}
