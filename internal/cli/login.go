package cli

import (
	"cmp"
	"context"
	"time"

	"github.com/spf13/pflag"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/worker"
)

// personTimeout is how long a login waits for a code or a browser.
const personTimeout = 10 * time.Minute

// loginOptions are the flags of `login`.
type loginOptions struct{ noBrowser, force bool }

func loginCommand() command {
	return command{
		name: "login", operands: "[TARGET]", summary: "Give a source what only a person can",
		about: `It opens a login page in $BROWSER, asks for a password or an MFA code, or runs a
program with its prompts. One login serves every target that shares it.`,
		examples:    []string{"kube-cred login prod", "kube-cred login eks --cluster-name demo --profile admin"},
		takesTarget: true, takesCurrentContext: true,
		define: func(flags *pflag.FlagSet) action {
			var options loginOptions
			flags.BoolVar(&options.noBrowser, "no-browser", false, "print the login page's address, and use a device code where there is one")
			flags.BoolVar(&options.force, "force", false, "log in even if a saved login still works")
			return func(s *session, args []string) error {
				ref, err := s.ref(args)
				if err != nil {
					return err
				}
				done, err := s.logIn(ref, options)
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
		message += " for " + roughly(time.Until(l.ends))
	}
	if l.unsaved != "" {
		message += "; the login is only in the daemon's memory, because " + printable(l.unsaved)
	}
	return message
}

// signIn is a target, as seen by the process that has the person.
type signIn struct {
	*person
	ref    target.Ref
	target *target.Target
}

// signInFor returns nil for a sidecar, which takes no login from its callers.
func (s *session) signInFor(ref target.Ref, options loginOptions) (*signIn, error) {
	if !plugin.NoDaemon() {
		if daemon, err := s.client.Control(api.OpPing); err != nil || daemon.Sidecar {
			return nil, err
		}
	}
	c := s.client.Caller()
	t, err := new(target.Resolver).Resolve(c, ref)
	if err != nil {
		return nil, err
	}
	c.Ignore(t.IgnoreEnv)
	return &signIn{&person{s, c, options.noBrowser}, ref, t}, nil
}

// logIn makes a saved login only if the one at hand does not work.
func (s *session) logIn(ref target.Ref, options loginOptions) (loggedIn, error) {
	in, err := s.signInFor(ref, options)
	if err != nil {
		return loggedIn{}, err
	} else if in == nil {
		return s.handOver(ref, api.LoginRequest{})
	}
	saved := savedLoginOf(in.target.Source, in.caller)
	if saved == nil || !options.force && !in.hasEnded() {
		if done, err := in.withDaemon(); saved == nil || !fault.IsAbout(err, fault.Person) {
			return done, err
		}
	}
	if err := in.save(saved); err != nil {
		return loggedIn{}, err
	}
	return in.withDaemon()
}

func savedLoginOf(source sources.Source, c *caller.Caller) *sources.SavedLogin {
	if saver, ok := source.(sources.LoginSaver); ok {
		return saver.SavedLogin(c.Fresh())
	}
	return nil
}

// hasEnded sees through the daemon's cache, which outlasts a saved login a little.
func (in *signIn) hasEnded() bool {
	identity, err := in.target.Source.Identify(in.caller.Fresh())
	return err == nil && !identity.LoginEnds.IsZero() && !identity.LoginMayRenew && time.Now().After(identity.LoginEnds)
}

func (p *person) save(login *sources.SavedLogin) error {
	ctx, cancel := context.WithTimeout(p.ctx, personTimeout)
	defer cancel()
	p.Tell("logging in to " + login.Name)
	defer worker.EnvironmentFor(p.caller, &sources.Identity{}).Enter()()
	return login.Make(ctx, p)
}

// withDaemon has the daemon log in, after making the first login here if that
// needs a person.
func (in *signIn) withDaemon() (loggedIn, error) {
	var ask api.LoginRequest
	identity, err := in.target.Source.Identify(in.caller.Fresh())
	if err == nil && identity.NeedsPerson {
		ask, err = in.firstLogin(&identity)
	}
	if err != nil {
		return loggedIn{}, err
	}
	return in.handOver(in.ref, ask)
}

func (in *signIn) firstLogin(identity *sources.Identity) (ask api.LoginRequest, err error) {
	if plugin.NoDaemon() {
		return ask, fault.New(fault.Usage, "with KUBE_CRED_NO_DAEMON set, nothing would keep the login", "unset it, or use an identity that needs no person")
	}
	ctx, cancel := context.WithTimeout(in.ctx, personTimeout)
	defer cancel()
	req := sources.LoginRequest{Person: in.person}
	if identity.Helper != nil {
		if req.Parent, err = in.runHelper(ctx, identity.Helper); err != nil {
			return ask, err
		}
		ask.Answer = &req.Parent
	}
	defer worker.EnvironmentFor(in.caller, identity).Enter()()
	made, err := worker.Here(ctx, in.caller.Fresh(), in.target.Source, worker.Step{Kind: worker.Login, LoginRequest: req})
	ask.Login = &made.Login
	return ask, err
}

// runHelper gives the program the terminal, if there is one.
func (in *signIn) runHelper(ctx context.Context, helper *sources.Helper) (sources.Login, error) {
	program, found := in.caller.LookPath(helper.Command[0])
	if !found || !isTerminal(in.stdin) {
		return helper.Run(ctx, in.caller)
	}
	deadline, _ := ctx.Deadline()
	order := &ipc.Response{Program: append([]string{program}, helper.Command[1:]...), Env: in.caller.ProgramEnv(helper.Env...), Attended: true}
	outcome := plugin.RunProgram(order, in.caller.Path("."), deadline)
	if outcome.Err != nil {
		return sources.Login{}, fault.New(outcome.Err.Code, outcome.Err.Message, "see its messages above, and try again")
	}
	return helper.Parse([]byte(outcome.Output))
}

func (s *session) handOver(ref target.Ref, ask api.LoginRequest) (loggedIn, error) {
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
