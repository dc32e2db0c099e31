package cli

import (
	"bufio"
	"cmp"
	"context"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/worker"
)

// personTimeout is how long `login` waits for a code or a browser.
const personTimeout = 10 * time.Minute

func loginCommand() command {
	return command{
		name: "login", operands: "[TARGET]", summary: "Give a source what only a person can",
		about: `It asks for an MFA code, opens Vault's OIDC login in $BROWSER, or runs an exec
plugin with its prompts. The daemon keeps the login in memory, for every target
that shares it.`,
		examples:    []string{"kube-cred login prod", "kube-cred login eks --cluster-name demo --profile admin"},
		takesTarget: true, takesCurrentContext: true, define: withoutFlags(login),
	}
}

func login(s *session, args []string) error {
	ref, err := s.ref(args)
	if err != nil {
		return err
	}
	ask, err := s.personalLogin(ref)
	if err != nil {
		return err
	}
	made := ask.Login
	result, err := s.client.Login(ref.Args(), ask)
	if err != nil {
		return err
	}
	subject := result.Subject
	if made == nil { // an exec plugin logs in as it issues
		access, err := s.client.Access(ref.Args(), api.AccessRequest{})
		if err != nil {
			return err
		}
		subject = cmp.Or(subject, access.Credential.Subject)
	}
	message := "logged in"
	if subject != "" {
		message += " as " + subject
	}
	if made != nil && !made.Expires.IsZero() {
		message += " for " + roughly(time.Until(made.Expires))
	}
	s.stderr.note("%s", message)
	return nil
}

// personalLogin makes the target's first login here, if it needs a person.
func (s *session) personalLogin(ref target.Ref) (ask api.LoginRequest, err error) {
	if !plugin.NoDaemon() {
		if daemon, err := s.client.Control(api.OpPing); err != nil || daemon.Sidecar {
			return ask, err
		}
	}
	c := s.client.Caller()
	t, err := new(target.Resolver).Resolve(c, ref)
	if err != nil {
		return ask, err
	}
	c.Ignore(t.IgnoreEnv)
	identity, err := t.Source.Identify(c)
	if err != nil || !identity.NeedsPerson {
		return ask, err
	}
	if plugin.NoDaemon() {
		return ask, fault.New(fault.Usage, "with KUBE_CRED_NO_DAEMON set, nothing would keep the login", "unset it, or use an identity that needs no person")
	}
	ctx, cancel := context.WithTimeout(s.ctx, personTimeout)
	defer cancel()
	req := sources.LoginRequest{Person: &person{s, c, bufio.NewReader(s.stdin)}}
	if identity.Helper != nil {
		if req.Parent, err = identity.Helper.Run(ctx, c); err != nil {
			return ask, err
		}
		ask.Answer = &req.Parent
	}
	defer worker.EnvironmentFor(c, &identity).Enter()()
	made, err := worker.Here(ctx, c, t.Source, worker.Step{Kind: worker.Login, LoginRequest: req})
	ask.Login = &made.Login
	return ask, err
}

type person struct {
	*session
	caller *caller.Caller
	input  *bufio.Reader
}

func noTerminal() error {
	return fault.New(fault.LoginRequired, "this login needs a person, and there is no terminal", "run `kube-cred login` in a terminal")
}

// Ask also takes its answer from a pipe, as from a hardware key's tool.
func (p *person) Ask(ctx context.Context, prompt string) (string, error) {
	if isTerminal(p.stdin) {
		p.stderr.printf("%s: ", strings.TrimRight(prompt, ": "))
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.client.Daemon.Timeout)
		defer cancel()
	}
	answers := make(chan string, 1)
	go func() {
		line, _ := p.input.ReadString('\n')
		answers <- strings.TrimSpace(line)
	}()
	select {
	case answer := <-answers:
		if answer != "" {
			return answer, nil
		}
	case <-ctx.Done():
	}
	if isTerminal(p.stdin) {
		return "", fault.New(fault.LoginRequired, "nothing was entered", "run `kube-cred login` again")
	}
	return "", noTerminal()
}

func (p *person) Visit(_ context.Context, url string) error {
	if !isTerminal(p.stdin) && !isTerminal(p.stderr.file) {
		return noTerminal()
	}
	if !strings.HasPrefix(url, "https://") && !strings.HasPrefix(url, "http://") || strings.ContainsFunc(url, func(r rune) bool { return r <= ' ' }) {
		return fault.New(fault.Refused, "the login page is not a web address", "check the auth method's provider")
	}
	p.stderr.note("finish the login in your browser; if none opens, visit\n\n    %s\n", url)
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	if program, found := p.caller.LookPath(cmp.Or(p.caller.Getenv("BROWSER"), opener)); found { // the address is on the screen either way
		browser := exec.Command(program, url)
		browser.Env, _ = p.caller.Process()
		go func() { _ = browser.Run() }()
	}
	return nil
}
