package cli

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
)

// logoutReport is what one run of `logout` has done.
type logoutReport struct {
	api.LogoutResult
	// sharers are the other targets and contexts, and programs the other tools, that had the login too.
	sharers  []string
	programs string
}

func (r *logoutReport) add(more api.LogoutResult, err error) {
	r.Logins, r.Dropped, r.Leases = append(r.Logins, more.Logins...), append(r.Dropped, more.Dropped...), append(r.Leases, more.Leases...)
	r.Problems, r.Kept, r.Unknown = append(r.Problems, more.Problems...), append(r.Kept, more.Kept...), r.Unknown+more.Unknown
	if more.ValidUntil.After(r.ValidUntil) {
		r.ValidUntil = more.ValidUntil
	}
	if err != nil {
		r.Problems = append(r.Problems, fault.From(err))
	}
}

func (r *logoutReport) addAll(results []api.LogoutResult, err error) {
	for _, more := range results {
		r.add(more, nil)
	}
	r.add(api.LogoutResult{}, err)
}

// print returns an error if something is still alive that should have been ended.
func (r *logoutReport) print(out *output) error {
	say := func(text string) { out.printIndented("", 0, text) }
	problems := r.Problems
	for _, login := range r.Logins {
		name := login.Identity
		if login.Target != "" {
			name += " (" + login.Target + ")"
		}
		switch {
		case login.Revoked:
			say("Logged out of " + name + ", and revoked the login.")
		case login.Problem == nil:
			say("Logged out of " + name + ". Its issuer offers no way to revoke the login.")
		default:
			say("Logged out of " + name + " on this machine only.")
			problems = append(problems, fault.New(login.Problem.Code, "the login of "+login.Identity+" was not revoked: "+login.Problem.Message, "end it at its issuer, or let it expire"))
		}
	}
	if r.Unknown > 0 {
		say("Removed " + counted(r.Unknown, "saved login") + " without revoking, for lack of the keyring or of the target's settings.")
	}
	if len(r.Logins)+r.Unknown == 0 {
		say("There was no login of kube-cred's to end.")
	} else if len(r.sharers) > 0 {
		say("That also logs out " + strings.Join(r.sharers, ", ") + ".")
	}
	if r.programs != "" {
		say("The login was shared with " + r.programs + ", which need a new one too.")
	}
	if len(r.Dropped) > 0 {
		say("Dropped the credentials of " + strings.Join(slices.Compact(slices.Sorted(slices.Values(r.Dropped))), ", ") + ".")
	}
	for _, lease := range r.Leases {
		say("Ended the lease " + lease + ".")
	}
	if left := time.Until(r.ValidUntil); left > 0 {
		say("A credential that a running client holds may work for up to " + shortDuration(left) + " more.")
	}
	printKept(out, r.Kept)
	var failures []error
	for _, problem := range problems {
		failures = append(failures, problem)
	}
	return errors.Join(failures...)
}

// printKept passes over the zero ones.
func printKept(out *output, kept []sources.Supplied) {
	for i, supplied := range kept {
		if supplied.What != "" && !slices.Contains(kept[:i], supplied) {
			out.printIndented(out.paint(yellow, "stays:")+" ", len("stays: "), supplied.What+". To end that, "+supplied.HowToEnd+".")
		}
	}
}
