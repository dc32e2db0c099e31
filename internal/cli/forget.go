package cli

import (
	"slices"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/text/shell"
)

func forgetCommand() command {
	return command{
		name: "forget", operands: "TARGET | --id ID | --all [--logins]", summary: "Drop cached credentials",
		about: `Their logins are dropped too, except those that --logins covers. Nothing is
revoked: see logout.`,
		examples:    []string{"kube-cred forget prod", "kube-cred forget --kube-context prod", "kube-cred forget --id 3f2a91bc", "kube-cred forget --all --logins"},
		takesTarget: true,
		define: func(flags *pflag.FlagSet) action {
			var req api.ForgetRequest
			flags.StringVar(&req.ID, "id", "", "the credential with this `id` in status")
			flags.BoolVar(&req.All, "all", false, "every credential")
			flags.BoolVar(&req.Logins, "logins", false, "also drop the logins made with a browser, a password, an MFA code or a single-use secret")
			return func(s *session, args []string) error { return s.forget(args, req) }
		},
	}
}

func (s *session) forget(args []string, req api.ForgetRequest) error {
	var saved []foundLogin
	named := []string{"--all"}
	switch hasTarget := len(args) > 0 || s.choice.isNamed(); {
	case !hasTarget && req.All == (req.ID != ""):
		return usageError("forget needs one of a target, --kube-context, --id and --all", "forget")
	case hasTarget && (req.All || req.ID != ""):
		return usageError("forget takes no target or other flag with --id or --all", "forget")
	case hasTarget:
		ref, err := s.ref(args)
		if err != nil {
			return err
		}
		named = slices.Concat(s.contextWords(), args)
		if args = ref.Args(); req.Logins && !s.usesSidecar() {
			saved = s.savedLoginOf(ref)
		}
	case req.All && req.Logins && !s.usesSidecar():
		known, _ := s.knownTargets() // `targets` reports a file that cannot be read
		saved = s.allSavedLogins(known)
	}
	result, err := s.client.Forget(args, req)
	if err != nil {
		return err
	}
	inGateways, missed := s.client.ForgetInGateways(args, req)
	for _, more := range inGateways {
		result.Credentials += more.Credentials
	}
	s.stderr.note("forgot %s", counted(result.Credentials, "credential"))
	if s.config != "" {
		named = append([]string{"--config", s.config}, named...)
	}
	logout := shell.Join(append([]string{"kube-cred", "logout"}, named...)...)
	for _, login := range saved {
		if login.End != nil {
			login.Supplied = sources.Supplied{What: "the login to " + login.Name, HowToEnd: "run `" + logout + "`"}
		}
		result.Kept = append(result.Kept, login.Supplied)
	}
	printKept(s.stderr, result.Kept)
	return missed
}
