package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// logInToAll goes on after a failure, and ends with the status of the first.
func (s *session) logInToAll(run *loginRun) error {
	known, failed := s.knownTargets()
	if len(known) == 0 && failed == nil {
		return fault.New(fault.Usage, "there are no targets, and no context uses kube-cred", "`kube-cred adopt` switches kubectl's contexts, and `kube-cred clusters` finds new ones")
	}
	outcomes, failures := make([]loggedIn, len(known)), 0
	for i := range known {
		k := &known[i]
		if k.err == nil {
			outcomes[i], k.err = k.session.logIn(k.ref, run)
		}
		if errors.Is(k.err, errInterrupted) {
			return errInterrupted
		} else if k.err != nil {
			failures++
		}
	}
	printLogins(s.stdout, known, outcomes)
	printLoginFailures(s.stdout, known)
	for _, k := range known {
		if k.err != nil && failed == nil {
			failed = fault.New(fault.From(k.err).Code, fmt.Sprintf("%d of %d failed", failures, len(known)), "")
		}
	}
	return failed
}

func printLogins(out *output, known []knownTarget, outcomes []loggedIn) {
	nameWidth := len("NAME")
	for _, k := range known {
		nameWidth = max(nameWidth, columns(k.name))
	}
	line := func(state, kind, name, identity string) string {
		return fmt.Sprintf("%-6s  %-7s  %-*s  %s", state, kind, nameWidth, printable(name), printable(identity))
	}
	out.printf("%s\n", out.paint(bold, line("STATE", "KIND", "NAME", "IDENTITY")))
	for i, k := range known {
		state := "ready"
		if k.err != nil {
			state = "failed"
		}
		out.printf("%s\n", line(state, k.kind, k.name, cmp.Or(outcomes[i].subject, "-")))
	}
}

// printLoginFailures tells of each once, since one login may serve dozens of contexts.
func printLoginFailures(out *output, known []knownTarget) {
	failed := slices.DeleteFunc(slices.Clone(known), func(k knownTarget) bool { return k.err == nil })
	for len(failed) > 0 {
		first, before := failed[0], len(failed)
		failed = slices.DeleteFunc(failed, func(k knownTarget) bool { return k.err.Error() == first.err.Error() })
		heading := first.name
		if others := before - len(failed) - 1; others > 0 {
			heading += " and " + counted(others, "other")
		}
		out.printf("\n%s\n", out.paint(red, printable(heading)))
		printProblem(out, 2, first.err.Error(), fault.From(first.err).Hint)
	}
}
