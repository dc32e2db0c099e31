package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/kube-cred/kube-cred/internal/fault"
)

// logInToAll goes on after a failure, and ends with the status of the first.
func (s *session) logInToAll(run *loginRun) error {
	known, failed := s.knownTargets()
	if len(known) == 0 && failed == nil {
		return noKnownTargets()
	}
	outcomes, failures := make([]loggedIn, len(known)), 0
	var problems remarks // one login may serve dozens of contexts
	for i := range known {
		k := &known[i]
		if k.err == nil {
			outcomes[i], k.err = k.session.logIn(k.ref, run)
		}
		if errors.Is(k.err, errInterrupted) {
			return errInterrupted
		} else if k.err != nil {
			failures++
			problems.add(k.name, k.err.Error(), fault.From(k.err).Hint)
		}
	}
	printLogins(s.stdout, known, outcomes)
	problems.print(s.stdout, red)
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
