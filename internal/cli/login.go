package cli

import (
	"cmp"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/target"
)

// personTimeout is how long a login waits for a code or a browser.
const personTimeout = 10 * time.Minute

// loginRun is the logins of one command, which asks for each only once.
type loginRun struct {
	noBrowser, force, all bool
	// asked has the outcomes, by the key of the login.
	asked map[string]error
}

func newLoginRun() *loginRun { return &loginRun{asked: map[string]error{}} }

func loginCommand() command {
	return command{
		name: "login", operands: "[TARGET | --all]", summary: "Log in with a browser, a password or an MFA code",
		about: `It opens a login page in $BROWSER, asks for a password or an MFA code, or runs
your credential_process or plugin on the terminal. One login serves every target
that shares it. With no target, it takes kubectl's current context.`,
		examples:    []string{"kube-cred login prod", "kube-cred login eks --cluster-name demo --profile admin", "kube-cred login --all"},
		takesTarget: true, takesCurrentContext: true,
		define: func(flags *pflag.FlagSet) action {
			run := newLoginRun()
			flags.BoolVar(&run.all, "all", false, "log in to every target and kubectl context that needs it")
			flags.BoolVar(&run.noBrowser, "no-browser", false, "print the login page's address; AWS SSO then uses a device code")
			flags.BoolVar(&run.force, "force", false, "log in again even if the present login works")
			return func(s *session, args []string) error {
				if run.all && (len(args) > 0 || s.choice.isNamed()) {
					return usageError("--all takes no target", "login")
				} else if run.all {
					return s.logInToAll(run)
				}
				ref, err := s.ref(args)
				if err != nil {
					return err
				}
				done, err := s.logIn(ref, run)
				if err == nil {
					s.stderr.note("%s", done)
				}
				return err
			}
		},
	}
}

// loggedIn is the outcome of a login.
type loggedIn struct {
	subject string
	// ends is zero unless a person has just made a login that the daemon keeps.
	ends time.Time
	// unsaved says why such a login is only in memory.
	unsaved string
}

func (l loggedIn) String() string {
	message := "logged in"
	if l.subject != "" {
		message += " as " + printable(l.subject)
	}
	if !l.ends.IsZero() {
		message += " for " + shortDuration(time.Until(l.ends))
	}
	if l.unsaved != "" {
		message += "; the login is only in the daemon's memory, because " + printable(l.unsaved)
	}
	return message
}

func (s *session) logIn(ref target.Ref, run *loginRun) (loggedIn, error) {
	in, err := s.signInFor(ref, run)
	if err != nil {
		return loggedIn{}, err
	} else if in == nil {
		return s.sendLogin(ref, api.LoginRequest{})
	}
	defer s.lockLogin(in.key()).unlock()
	return in.logIn()
}

func (s *session) sendLogin(ref target.Ref, ask api.LoginRequest) (loggedIn, error) {
	result, err := s.client.Login(ref.Args(), ask)
	switch {
	case err != nil:
		return loggedIn{}, err
	case ask.Login != nil && ask.Login.Renewal != "": // it outlives its token
		return loggedIn{subject: result.Subject, unsaved: result.Unsaved}, nil
	case ask.Login != nil:
		return loggedIn{result.Subject, ask.Login.Expires, result.Unsaved}, nil
	}
	access, err := s.client.Access(ref.Args(), api.AccessRequest{}) // an exec plugin logs in as it issues
	return loggedIn{subject: cmp.Or(result.Subject, access.Credential.Subject)}, err
}
