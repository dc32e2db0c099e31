package cli

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/kube-cred/kube-cred/internal/terraform/migrate"
	"github.com/kube-cred/kube-cred/internal/terraform/tfconfig"
	"github.com/kube-cred/kube-cred/internal/terraform/tfwrite"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// migrationReport tells what a migration did, or would do.
type migrationReport struct {
	out       *output
	plan      *migrate.Plan
	saved     bool
	originals migrate.Originals
}

func (r migrationReport) print() {
	for _, change := range r.plan.Changes {
		r.printDiff(change.Diff())
	}
	for _, why := range r.plan.Unread {
		r.line("%s: left this file alone: %s", r.at(why.At), why.Text)
	}
	for _, left := range r.plan.Left {
		r.line("%s: left %s alone", r.at(left.At), left.Address)
		r.remark("  ", left.Why)
	}
	for _, caveat := range r.plan.Caveats {
		r.remark("note: ", caveat)
	}
	for _, backend := range r.plan.Backends {
		r.printBackendSteps(backend)
	}
	r.printSummary()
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
		r.line("wrote %s, which the helm provider's guard needs: commit it too", r.plan.Chart)
	} else if r.plan.Chart != "" {
		r.line("would write %s, which the helm provider's guard needs", r.plan.Chart)
	}
	if len(r.plan.Left) > 0 {
		r.line("left %s alone: see above", counted(len(r.plan.Left), "provider block"))
	}
	if r.saved && len(r.plan.Stored) > 0 {
		r.line("earlier states, such as terraform.tfstate.backup, keep the old credential: rotate one that does not expire")
	}
	if len(r.originals.Copies) > 0 {
		r.line("to undo, copy back %s", strings.Join(r.originals.Copies, ", "))
	}
	if len(r.originals.InGit) > 0 {
		r.line("to undo, git restore %s", shell.Join(r.originals.InGit...))
	}
}

// printNeeds is for whoever merges the change, since it then runs on other machines.
func (r migrationReport) printNeeds(gateway *tfwrite.Gateway) {
	r.line("\nbefore you merge, every runner and laptop needs:")
	r.line("  - kube-cred and kube-credd on PATH, of this version or a later one")
	if gateway != nil && !gateway.Insecure {
		r.line("  - `kube-cred gateway init`, run once")
	}
	for _, need := range r.plan.Open {
		r.line("  - %s", need)
	}
}
