package provider

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/terraform-plugin-framework/diag"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

// maxReports is how many distinct ones Terraform is given to print.
const maxReports = 5

const whyItFails = "A provider may have gone on without the cluster: the helm provider takes a release that it cannot read to be gone. " +
	"Such a plan cannot be applied. If an apply was destroying a release, check that it is gone from the cluster."

// verdict is what the plugin and the gateway have left for the run. Warnings
// would only bury a failure.
func (r *run) verdict() (found diag.Diagnostics) {
	failures := slices.Concat(r.reports(rundir.Failure), r.reports(rundir.Risk))
	if !r.dir.IsWhole() {
		failures = append(failures, fault.New(fault.NoDaemon, "the run's command has gone: "+r.dir.Command()+", a link to "+r.plugin,
			"check that the disk is not full, and that nothing removes either file during a run").Report())
	}
	if len(failures) > 0 {
		found.AddError("kube-cred could not serve this run", r.detail(failures)+"\n\n"+whyItFails)
	} else if warnings := r.reports(rundir.Warning); len(warnings) > 0 {
		found.AddWarning("kube-cred has a warning about this run", r.detail(warnings))
	}
	return found
}

// reports returns the text of the entries that count, each once.
func (r *run) reports(kind rundir.Kind) (texts []string) {
	entries, err := os.ReadDir(string(r.dir))
	if err != nil && kind == rundir.Failure {
		return []string{fault.Wrap(fault.Other, err, "cannot read the run's directory", "").Report()}
	}
	for _, entry := range entries {
		path := filepath.Join(string(r.dir), entry.Name())
		if strings.HasPrefix(entry.Name(), string(kind)) && (kind != rundir.Risk || isAbandoned(path, openEntry)) {
			text, _ := os.ReadFile(path)
			texts = append(texts, cmp.Or(string(text), fault.New(fault.Other, "its message could not be saved", "free some room in "+filepath.Dir(string(r.dir))).Report()))
		}
	}
	slices.Sort(texts)
	return slices.Compact(texts)
}

// openEntry lets the gateway remove it meanwhile.
func openEntry(path string) (*os.File, error) { return sys.OpenOwn(path, os.O_RDONLY, 0) }

func (r *run) detail(reports []string) string {
	text := strings.Join(reports[:min(len(reports), maxReports)], "\n")
	if more := len(reports) - maxReports; more > 0 {
		text += fmt.Sprintf("\nAnd %d more.\n", more)
	}
	if _, err := exec.LookPath("kube-cred"); err != nil && strings.Contains(text, "`kube-cred ") {
		text += "\nkube-cred is not on PATH. To copy it to a directory that is:\n  " + shell.Command(nil, r.plugin, "install", "DIR") // Terraform wraps no indented line
	}
	return strings.TrimSpace(text)
}
