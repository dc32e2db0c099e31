package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// doctorReport is what `doctor --json` prints.
type doctorReport struct {
	Checks []doctorRow `json:"checks"`
	// Warnings are about the shell, and so about every row.
	Warnings []string `json:"warnings"`
}

// The results of a [doctorRow].
const (
	resultOK      = "ok"
	resultFailed  = "failed"
	resultSkipped = "skipped"
)

type doctorRow struct {
	Name   string   `json:"name"`
	Kind   string   `json:"kind"`
	Result string   `json:"result"`
	Server string   `json:"server,omitempty"`
	User   string   `json:"user,omitempty"`
	Groups []string `json:"groups,omitempty"`
	ARN    string   `json:"arn,omitempty"`
	// Step is the one that failed with Problem, or that was skipped for Reason.
	Step     string       `json:"step,omitempty"`
	Problem  *fault.Error `json:"problem,omitempty"`
	Reason   string       `json:"reason,omitempty"`
	Warnings []string     `json:"warnings,omitempty"`
}

func (s *session) doctorAll(asJSON bool) error {
	known, unreadable := s.knownTargets()
	if len(known) == 0 && unreadable == nil {
		return noKnownTargets()
	}
	rows := inParallel(s.stderr, "checking", known, examine)
	ours := map[string]bool{}
	for _, k := range known {
		ours[k.name] = ours[k.name] || k.kind == kindContext
	}
	for _, name := range contextNames(false) {
		if !ours[name] {
			rows = append(rows, doctorRow{Name: name, Kind: kindContext, Result: resultSkipped, Reason: "it does not use kube-cred"})
		}
	}
	report := doctorReport{append([]doctorRow{}, rows...), append([]string{}, environmentTraps()...)}
	if asJSON {
		printJSON(s.stdout, report)
	} else {
		report.print(s.stdout)
	}
	return cmp.Or(unreadable, report.failure())
}

func (s *session) doctorAsJSON(args []string) error {
	ref, err := s.ref(args)
	if err != nil {
		return err
	}
	k := knownTarget{name: cmp.Or(ref.Name, ref.Source), kind: kindTarget, session: s, ref: ref}
	if s.context != nil {
		k.name, k.kind = s.context.Name, kindContext
	}
	report := doctorReport{[]doctorRow{examine(k)}, append([]string{}, environmentTraps()...)}
	printJSON(s.stdout, report)
	return report.failure()
}

// examine takes the steps without a word or a prompt.
func examine(k knownTarget) doctorRow {
	row := doctorRow{Name: k.name, Kind: k.kind, Result: resultOK}
	if k.err == nil && k.session.context != nil {
		k.err = k.session.context.CheckExec()
	}
	if k.err != nil {
		row.Result, row.Step, row.Problem = resultFailed, "settings", fault.From(k.err)
		return row
	}
	quiet := *k.session
	quiet.client = quiet.nonInteractive()
	e := &findings{session: &quiet, args: k.ref.Args()}
	for _, step := range e.steps() {
		if finding, err := step.run(); errors.Is(err, errSkipped) {
			row.Result, row.Step, row.Reason = resultSkipped, step.name, finding
			break
		} else if err != nil {
			row.Result, row.Step, row.Problem = resultFailed, step.nameAfter(err), fault.From(e.withKubeconfigHint(err))
			break
		}
	}
	if row.Server = e.access.Endpoint.Server; e.context != nil {
		row.Server = e.context.Endpoint.Server
	}
	row.User, row.Groups, row.ARN, row.Warnings = e.user.Name, e.user.Groups, e.user.ARN(), e.warnings
	return row
}

func (r doctorReport) failure() error {
	failed := slices.DeleteFunc(slices.Clone(r.Checks), func(row doctorRow) bool { return row.Problem == nil })
	if len(failed) == 0 {
		return nil
	}
	return fault.New(failed[0].Problem.Code, fmt.Sprintf("%d of %d failed", len(failed), len(r.Checks)), "")
}

// print tells of each problem once, after the table, since one login may serve dozens of contexts.
func (r doctorReport) print(out *output) {
	var text strings.Builder
	var problems, warnings remarks
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "RESULT\tKIND\tNAME\tCLUSTER\tWHO YOU ARE")
	for _, row := range r.Checks {
		who := row.User
		if row.Problem != nil {
			who = "(the " + row.Step + " step failed)"
			problems.add(row.Name, row.Problem.Message, row.Problem.Hint)
		} else if row.Reason != "" {
			who = "(" + row.Reason + ")"
		}
		for _, warning := range row.Warnings {
			warnings.add(row.Name, warning, "")
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.Result, row.Kind, printable(row.Name), printable(cmp.Or(strings.TrimPrefix(row.Server, "https://"), "-")), printable(who))
	}
	_ = table.Flush() // into memory
	header, rows, _ := strings.Cut(text.String(), "\n")
	out.printf("%s\n%s", out.paint(bold, header), rows)
	problems.print(out, red)
	warnings.print(out, yellow)
	for _, warning := range r.Warnings {
		out.printIndented(out.paint(yellow, "warn")+"  ", 6, warning)
	}
}
