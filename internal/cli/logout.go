package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/target"
)

func logoutCommand() command {
	return command{
		name: "logout", operands: "[TARGET | --all]", summary: "End the logins that kube-cred made, and revoke them",
		about: `It removes the target's login and all that was issued with it, for every target
that shares it, and has the issuer revoke it where that is possible. What you
supplied, such as your own Vault token, stays: it says how to end that. With no
target, it takes kubectl's current context.`,
		examples:    []string{"kube-cred logout prod", "kube-cred logout eks --cluster-name demo --profile admin", "kube-cred logout --all"},
		takesTarget: true, takesCurrentContext: true,
		define: func(flags *pflag.FlagSet) action {
			all := flags.Bool("all", false, "end every login, and drop every credential")
			return func(s *session, args []string) error {
				switch {
				case *all && (len(args) > 0 || s.choice.isNamed()):
					return usageError("--all takes no target", "logout")
				case *all:
					return s.logOutOfAll()
				}
				return s.logOut(args)
			}
		},
	}
}

func (s *session) logOut(args []string) error {
	outside := *s // of any context that the arguments choose
	ref, err := s.ref(args)
	if err != nil {
		return err
	}
	var report logoutReport
	var saved []foundLogin
	var req api.LogoutRequest
	if !s.usesSidecar() {
		saved, report.sharers = s.savedLoginOf(ref), outside.sharersOf(s, ref)
	}
	if len(saved) > 0 && saved[0].End != nil {
		req.SavedLogin = saved[0].Key
	}
	result, err := s.client.Logout(ref.Args(), req) // first, since the daemon finds its entries by the saved login
	if err != nil && req.SavedLogin == "" {
		return err
	}
	report.add(result, err)
	report.addAll(s.client.LogoutInGateways(ref.Args(), req))
	s.endSaved(saved, &report)
	return report.print(s.stdout)
}

// logOutOfAll names each known target first, so that the daemon can revoke logins
// that it has only on disk.
func (s *session) logOutOfAll() error {
	var report logoutReport
	var saved []foundLogin
	if !s.usesSidecar() {
		known, unreadable := s.knownTargets()
		report.add(api.LogoutResult{}, unreadable)
		saved = s.allSavedLogins(known)
		for _, k := range known {
			if k.err != nil || k.session.usesSidecar() {
				continue
			}
			if result, err := k.session.nonInteractive().Logout(k.ref.Args(), api.LogoutRequest{}); err == nil { // the next request takes the rest
				report.add(result, nil)
			}
		}
	}
	result, err := s.client.Logout(nil, api.LogoutRequest{All: true})
	if fault.Is(err, fault.Refused) {
		return err
	}
	report.add(result, err)
	report.addAll(s.client.LogoutInGateways(nil, api.LogoutRequest{All: true}))
	s.endSaved(saved, &report)
	return report.print(s.stdout)
}

// sharersOf names the other known targets that start from the same person's login.
func (s *session) sharersOf(own *session, ref target.Ref) (names []string) {
	keyOf := func(s *session, ref target.Ref) string {
		in, err := s.signInHere(ref, nil)
		if err != nil {
			return ""
		}
		if saved := in.savedLogin(); saved != nil && saved.End == nil { // it stays, but a login after it may not
			if identity, err := in.identify(); err == nil && identity.InteractiveLogin {
				return firstLoginKey(&identity)
			}
			return ""
		}
		return in.key()
	}
	key := keyOf(own, ref)
	known, _ := s.knownTargets() // `targets` reports a file that cannot be read
	for _, k := range known {
		isOwn := own.context != nil && k.kind == kindContext && k.name == own.context.Name || own.context == nil && k.kind == kindTarget && k.name == ref.Name
		if key != "" && k.err == nil && !isOwn && keyOf(k.session, k.ref) == key {
			names = append(names, k.name)
		}
	}
	return names
}

// foundLogin is a login in another tool's files, with the caller that found it.
type foundLogin struct {
	sources.SavedLogin
	caller *caller.Caller
}

// savedLoginOf returns one or none.
func (s *session) savedLoginOf(ref target.Ref) []foundLogin {
	if in, err := s.signInHere(ref, nil); err == nil {
		if saved := in.savedLogin(); saved != nil {
			return []foundLogin{{*saved, in.caller}}
		}
	}
	return nil
}

func (s *session) allSavedLogins(known []knownTarget) (all []foundLogin) {
	add := func(found ...foundLogin) {
		for _, login := range found {
			if !slices.ContainsFunc(all, func(other foundLogin) bool { return other.Key == login.Key }) {
				all = append(all, login)
			}
		}
	}
	for _, k := range known {
		if k.err == nil {
			add(k.session.savedLoginOf(k.ref)...)
		}
	}
	for _, source := range target.Sources() {
		if c := s.client.Caller(); source.SavedLogins != nil {
			for _, login := range source.SavedLogins(c) {
				add(foundLogin{*login, c})
			}
		}
	}
	return all
}

func (s *session) endSaved(logins []foundLogin, report *logoutReport) {
	for _, login := range logins {
		if report.Kept = append(report.Kept, login.Supplied); login.End == nil {
			continue
		}
		ctx, cancel := context.WithTimeout(s.ctx, s.client.Daemon.Timeout)
		leave := worker.EnvironmentFor(login.caller, &sources.Identity{}).Enter()
		unrevoked, err := login.End(ctx)
		leave()
		cancel()
		if err != nil {
			report.add(api.LogoutResult{}, fmt.Errorf("%s: %w", login.Name, err))
			continue
		}
		ended := api.EndedLogin{Identity: login.Name, Revoked: unrevoked == nil}
		if unrevoked != nil {
			ended.Problem = fault.From(unrevoked)
		}
		report.Logins, report.programs = append(report.Logins, ended), cmp.Or(login.SharedWith, report.programs)
	}
}
