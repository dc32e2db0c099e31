package cli

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
)

// The table's columns add up to width.
const (
	targetWidth   = 18
	identityWidth = 36
	rowFormat     = "%-8s  %-*s  %-*s  %6s %5s"
)

func statusCommand() command {
	return command{
		name: "status", operands: "[--json]", summary: "Show the cached credentials and the latest errors",
		about: `It shows whose each credential is and where that identity came from, and the
errors that callers were given, including those that a provider hid. It prints
no secret and starts no daemon.`,
		examples: []string{"kube-cred status", "kube-cred status --json"},
		define: func(flags *pflag.FlagSet) action {
			asJSON := flags.Bool("json", false, "print JSON")
			return func(s *session, args []string) error {
				if len(args) > 0 {
					return usageError("status takes no target", "status")
				}
				status, err := s.client.Status()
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

func printStatus(out *output, status api.Status, now time.Time) {
	switch {
	case status.Daemon == nil:
		out.printf("No daemon is running. The next call for a credential starts one.\n")
	case len(status.Credentials) == 0:
		out.printf("No credentials are cached.\n")
	default:
		out.printf("%s\n", out.paint(bold, fmt.Sprintf(rowFormat, "ID", targetWidth, "TARGET", identityWidth, "IDENTITY", "LEFT", "HITS")))
	}
	for _, held := range status.Credentials {
		printHeld(out, held, now)
	}
	for _, login := range status.Logins {
		if login.Unrepeatable {
			out.printf("\n")
			out.hanging("", 0, "The login of "+cmp.Or(login.Identity, login.Target)+" cannot be repeated unaided, and has "+roughly(login.Expires.Sub(now))+" left.")
		}
	}
	if len(status.Errors) > 0 {
		out.printf("\n%s\n", out.paint(bold, "LATEST ERRORS"))
	}
	for _, failure := range status.Errors {
		heading := fmt.Sprintf("%s: exit %d, %s ago", cmp.Or(failure.Target, "(no target)"), failure.Code, roughly(now.Sub(failure.Time)))
		if failure.Count > 1 {
			heading += ", " + counted(failure.Count, "time")
		}
		for _, line := range wrap(heading, width) {
			out.printf("%s\n", out.paint(red, line))
		}
		printProblem(out, 2, failure.Message, failure.Hint)
	}
}

func printHeld(out *output, held api.Held, now time.Time) {
	targets, identity := wrap(held.Target, targetWidth), wrap(cmp.Or(held.Identity, "(not stated)"), identityWidth)
	if held.Origin != "" {
		identity = append(identity, wrap("from "+held.Origin, identityWidth)...)
	}
	id, left, hits := held.ID, roughly(held.Expires.Sub(now)), strconv.Itoa(held.Hits)
	if !held.Expires.After(now) {
		left = "stale"
	}
	if held.Hits > 99_999 {
		hits = ">99k"
	}
	for i := range max(len(targets), len(identity)) {
		row := fmt.Sprintf(rowFormat, id, targetWidth, lineAt(targets, i), identityWidth, lineAt(identity, i), left, hits)
		out.printf("%s\n", strings.TrimRight(row, " "))
		id, left, hits = "", "", ""
	}
	if problem := held.RefreshError; problem != nil {
		printProblem(out, 10, "refresh is failing: "+problem.Message, problem.Hint)
	}
}

func lineAt(lines []string, i int) string {
	if i < len(lines) {
		return lines[i]
	}
	return ""
}

func printProblem(out *output, indent int, message, hint string) {
	margin := strings.Repeat(" ", indent)
	out.hanging(margin, indent, message)
	if hint != "" {
		out.hanging(margin+out.paint(yellow, "fix: "), indent+len("fix: "), hint)
	}
}
