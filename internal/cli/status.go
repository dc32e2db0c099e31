package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/gateway/portserver"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// The names come last in the table, where any length fits.
const (
	rowFormat  = "%-8s  %6s %5s  %s"
	namesStart = len("01234567  13m59s 99999  ")
)

func statusCommand() command {
	return command{
		name: "status", operands: "[--json]", summary: "Show the cached credentials and the latest errors",
		about: `It shows whose each credential is and where that identity came from, and the
errors that callers were given, including those that a provider hid. It prints
no secret and starts no daemon.`,
		examples:       []string{"kube-cred status", "kube-cred status --json"},
		readsCacheFile: true,
		define: func(flags *pflag.FlagSet) action {
			asJSON := flags.Bool("json", false, "print JSON")
			return func(s *session, args []string) error {
				if len(args) > 0 {
					return usageError("status takes no target", "status")
				}
				usedBy := s.recallKnownTargets()
				status, err := s.client.Status()
				for i, held := range status.Credentials {
					status.Credentials[i].UsedBy = usedBy[held.ID]
				}
				status.Errors = append(status.Errors, portserver.Errors(caller.Self())...)
				slices.SortStableFunc(status.Errors, func(a, b api.Failure) int { return b.Time.Compare(a.Time) })
				switch {
				case err != nil:
				case *asJSON:
					printJSON(s.stdout, status)
				default:
					printStatus(s.stdout, status, time.Now())
				}
				return err
			}
		},
	}
}

// recallKnownTargets opens their records on disk, which only a target's own
// identity can unseal. It returns their names by their credential's id.
func (s *session) recallKnownTargets() map[string][]string {
	if s.usesSidecar() {
		return nil
	}
	usedBy := map[string][]string{}
	known, _ := s.knownTargets() // `targets` reports a file that cannot be read
	for _, k := range known {
		if k.err == nil {
			id := k.session.client.Readiness(k.ref.Args()).Credential
			usedBy[id] = append(usedBy[id], k.name)
		}
	}
	return usedBy
}

func printStatus(out *output, status api.Status, now time.Time) {
	if status.Daemon == nil {
		out.printf("No daemon is running. The next call for a credential starts one.\n")
	} else if len(status.Credentials) == 0 {
		out.printf("No credentials are cached.\n")
	}
	if len(status.Credentials) > 0 {
		out.printf("%s\n", out.paint(bold, fmt.Sprintf(rowFormat, "ID", "LEFT", "HITS", "TARGET AND IDENTITY")))
	}
	names := rowNames{}
	for _, held := range status.Credentials {
		names.add(held.Target, held.Location)
	}
	for _, failure := range status.Errors {
		names.add(failure.Target, failure.Location)
	}
	for _, held := range status.Credentials {
		printHeld(out, held, names.of(held.Target, held.Location), now)
	}
	for _, login := range status.Logins {
		if login.Unrepeatable {
			out.printf("\n")
			out.printf("The login of %s\n  has %s left. After that, you must log in again.\n", printable(cmp.Or(login.Identity, login.Target)), shortDuration(login.Expires.Sub(now)))
		}
		if login.Unsaved != "" {
			out.printf("\nThe login of %s\n", printable(cmp.Or(login.Identity, login.Target)))
			printProblem(out, 2, "cannot be saved, so it may end with the daemon: "+login.Unsaved, "")
		}
	}
	if problem := status.ConfigError; problem != nil {
		out.printf("\n%s\n", out.paint(red, "The edited config is refused, and the old one stays in force"))
		printProblem(out, 2, problem.Message, problem.Hint)
	}
	isResolved := func(failure api.Failure) bool { return !failure.Resolved.IsZero() }
	printFailures(out, "LATEST ERRORS", slices.DeleteFunc(slices.Clone(status.Errors), isResolved), names, now)
	printFailures(out, "RESOLVED SINCE", slices.DeleteFunc(slices.Clone(status.Errors), func(failure api.Failure) bool { return !isResolved(failure) }), names, now)
}

// rowNames has the locations that go with each target's label.
type rowNames map[string][]string

func (n rowNames) add(label, location string) {
	if location != "" && !slices.Contains(n[label], location) {
		n[label] = append(n[label], location)
	}
}

// of adds the location only where it tells rows apart.
func (n rowNames) of(label, location string) string {
	if len(n[label]) > 1 && location != "" {
		return label + " (" + location + ")"
	}
	return label
}

func printFailures(out *output, title string, failures []api.Failure, names rowNames, now time.Time) {
	if len(failures) > 0 {
		out.printf("\n%s\n", out.paint(bold, title))
	}
	for _, failure := range failures {
		heading := cmp.Or(names.of(failure.Target, failure.Location), "(no target)") + ": "
		if !failure.Resolved.IsZero() {
			out.printf("%s\n", out.paint(green, printable(heading+"worked again "+shortDuration(now.Sub(failure.Resolved))+" ago")))
			printProblem(out, 2, "before that: "+failure.Message, "")
			continue
		}
		if failure.Code != 0 { // a gateway's warning has none
			heading += fmt.Sprintf("exit %d, ", failure.Code)
		}
		heading += shortDuration(now.Sub(failure.Time)) + " ago"
		if failure.Count > 1 {
			heading += ", " + counted(failure.Count, "time")
		}
		out.printf("%s\n", out.paint(red, printable(heading)))
		printProblem(out, 2, failure.Message, failure.Hint)
	}
}

// printHeld breaks no name, even if its line is then too long.
func printHeld(out *output, held api.Held, name string, now time.Time) {
	left, hits := shortDuration(held.Expires.Sub(now)), strconv.Itoa(held.Hits)
	if !held.Expires.After(now) {
		left = "stale"
	}
	if held.Hits > 99_999 {
		hits = ">99k"
	}
	out.printf(rowFormat+"\n", held.ID, left, hits, printable(name))
	identity, margin := printable(cmp.Or(held.Identity, "(not stated)")), strings.Repeat(" ", namesStart)
	if origin := "from " + printable(held.Origin); held.Origin != "" && columns(margin+identity+", "+origin) <= width {
		identity += ", " + origin
	} else if held.Origin != "" {
		identity += "\n" + margin + origin
	}
	out.printf("%s%s\n", margin, identity)
	if len(held.UsedBy) > 0 && !slices.Equal(held.UsedBy, []string{held.Target}) {
		out.printIndented(margin, namesStart, "used by "+firstFew(held.UsedBy))
	}
	if problem := held.RefreshError; problem != nil {
		printProblem(out, namesStart, "refresh is failing: "+problem.Message, problem.Hint)
	}
}

func printProblem(out *output, indent int, message, hint string) {
	margin := strings.Repeat(" ", indent)
	out.printIndented(margin, indent, message)
	if hint != "" {
		out.printIndented(margin+out.paint(yellow, "fix: "), indent+len("fix: "), hint)
	}
}
