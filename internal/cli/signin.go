package cli

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/daemon/worker"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
)

// signIn logs in to one target from the process that has the terminal.
type signIn struct {
	*person
	ref    target.Ref
	target *target.Target
	// loginOnly stops short of the target's credential.
	loginOnly bool
}

// signInFor returns nil for a sidecar, which takes no login from its callers.
func (s *session) signInFor(ref target.Ref, run *loginRun) (*signIn, error) {
	if !plugin.NoDaemon() {
		if daemon, err := s.client.Control(api.OpPing); err != nil || daemon.Sidecar {
			return nil, err
		}
	}
	return s.signInHere(ref, run)
}

// signInHere asks no daemon.
func (s *session) signInHere(ref target.Ref, run *loginRun) (*signIn, error) {
	c := s.client.Caller()
	t, err := new(target.Resolver).Resolve(c, ref)
	if err != nil {
		return nil, err
	}
	c.Ignore(t.IgnoreEnv)
	return &signIn{person: &person{s, c, run}, ref: ref, target: t}, nil
}

func (in *signIn) identify() (sources.Identity, error) {
	return in.target.Source.Identify(in.caller.Fresh())
}

func (in *signIn) needsPerson() bool {
	identity, err := in.identify()
	return err == nil && identity.InteractiveLogin
}

// hasPage reports whether visiting an address is all that the login takes.
func (in *signIn) hasPage() bool {
	identity, _ := in.identify()
	return !identity.TypedLogin && (identity.InteractiveLogin || in.savedLogin() != nil)
}

func (in *signIn) savedLogin() *sources.SavedLogin {
	if saver, ok := in.target.Source.(sources.LoginSaver); ok {
		return saver.SavedLogin(in.caller.Fresh())
	}
	return nil
}

// key is shared by the targets that start from the same person's login. It is
// empty if there is none.
func (in *signIn) key() string {
	if saved := in.savedLogin(); saved != nil {
		return saved.Key
	}
	if identity, err := in.identify(); err == nil && identity.InteractiveLogin {
		return firstLoginKey(&identity)
	}
	return ""
}

func firstLoginKey(identity *sources.Identity) string {
	if identity.Shared != nil {
		return string(identity.Shared.Inputs.Encoded())
	}
	parts := []string{string(identity.Logins[0].Encoded())}
	if identity.Helper != nil {
		parts = append(parts, string(identity.Helper.Inputs.Encoded()))
	}
	return strings.Join(append(parts, identity.Logins[0].Secrets()...), "\x00") // keys are only compared and hashed
}

// logIn makes a saved login only if the one at hand does not work.
func (in *signIn) logIn() (loggedIn, error) {
	saved := in.savedLogin()
	if saved == nil || !in.logins.force && !in.hasEnded() {
		if done, err := in.withDaemon(); saved == nil || !fault.IsAbout(err, fault.InteractiveLogin) {
			return done, err
		}
	}
	if err := in.save(saved); err != nil {
		return loggedIn{}, err
	}
	return in.withDaemon()
}

// hasEnded checks the saved login itself, since the daemon's cache outlasts it a
// little.
func (in *signIn) hasEnded() bool {
	identity, err := in.identify()
	return err == nil && !identity.LoginEnds.IsZero() && !identity.LoginMayRenew && time.Now().After(identity.LoginEnds)
}

func (p *person) save(login *sources.SavedLogin) error {
	if err, asked := p.logins.asked[login.Key]; asked {
		return err
	} else if !p.isPresent() {
		return noTerminal()
	}
	ctx, cancel := context.WithTimeout(p.ctx, personTimeout)
	defer cancel()
	p.Tell("logging in to " + login.Name)
	defer worker.EnvironmentFor(p.caller, &sources.Identity{}).Enter()()
	p.logins.asked[login.Key] = login.Make(ctx, p)
	return p.logins.asked[login.Key]
}

// withDaemon has the daemon log in, after making the first login here if that
// needs a person.
func (in *signIn) withDaemon() (loggedIn, error) {
	identity, err := in.identify()
	if err != nil {
		return loggedIn{}, err
	} else if !identity.InteractiveLogin {
		return in.withoutPrompt(&identity)
	}
	key := firstLoginKey(&identity)
	failed, asked := in.logins.asked[key]
	if failed != nil {
		return loggedIn{}, failed
	}
	if asked || in.logins.all && !in.logins.force {
		if done, err := in.submit(api.LoginRequest{}); asked || !fault.IsAbout(err, fault.InteractiveLogin) {
			return done, err
		}
	}
	ask, err := in.firstLogin(&identity)
	if !fault.IsAbout(err, fault.InteractiveLogin) { // or it wants a saved login first
		in.logins.asked[key] = err
	}
	if err != nil {
		return loggedIn{}, err
	}
	return in.submit(ask)
}

func (in *signIn) submit(ask api.LoginRequest) (loggedIn, error) {
	if in.loginOnly && ask.Login == nil {
		result, err := in.client.Login(in.ref.Args(), ask)
		return loggedIn{subject: result.Subject}, err
	}
	return in.sendLogin(in.ref, ask)
}

// withoutPrompt remembers a helper program that failed, since it may have prompted.
func (in *signIn) withoutPrompt(identity *sources.Identity) (loggedIn, error) {
	if identity.Helper == nil {
		return in.submit(api.LoginRequest{})
	}
	key := string(identity.Helper.Inputs.Encoded())
	if err := in.logins.asked[key]; err != nil {
		return loggedIn{}, err
	}
	done, err := in.submit(api.LoginRequest{})
	if fault.Is(err, fault.LoginRequired) {
		in.logins.asked[key] = err
	}
	return done, err
}

func (in *signIn) firstLogin(identity *sources.Identity) (ask api.LoginRequest, err error) {
	if plugin.NoDaemon() {
		return ask, fault.New(fault.Usage, "with KUBE_CRED_NO_DAEMON set, nothing would keep the login", "unset it, or use an identity that needs no person")
	}
	ctx, cancel := context.WithTimeout(in.ctx, cmp.Or(identity.PersonTimeout, personTimeout))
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
	if !found || !in.isPresent() {
		return helper.Run(ctx, in.caller)
	}
	deadline, _ := ctx.Deadline()
	order := &ipc.Response{Program: append([]string{program}, helper.Command[1:]...), Env: in.caller.ProgramEnv(helper.Env...), Interactive: isTerminal(in.stdin)}
	outcome := plugin.RunProgram(order, in.caller.Path("."), deadline)
	if outcome.Err != nil {
		return sources.Login{}, fault.New(outcome.Err.Code, outcome.Err.Message, "see its messages above, and try again")
	}
	return helper.Parse([]byte(outcome.Output))
}
