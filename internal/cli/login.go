package cli

import (
	"bufio"
	"cmp"
	"context"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/caller"
	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/step"
	"github.com/kube-cred/kube-cred/internal/target"
)

// personTimeout is how long `login` waits for a code or a browser.
const personTimeout = 10 * time.Minute

func loginCommand() command {
	return command{
		name: "login", operands: "TARGET", summary: "Give a source what only a person can",
		about: `It asks for an MFA code, opens Vault's OIDC login in $BROWSER, or runs an exec
plugin with its prompts. The daemon keeps the login in memory, for every target
that shares it.`,
		examples:    []string{"kube-cred login prod", "kube-cred login eks --cluster-name demo --profile admin"},
		takesTarget: true, define: withoutFlags(login),
	}
}

func login(s *session, args []string) error {
	ref, err := s.ref(args)
	if err != nil {
		return err
	}
	made, err := s.personalLogin(ref)
	if err != nil {
		return err
	}
	result, err := s.client.Login(ref.Args(), made)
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
func (s *session) personalLogin(ref target.Ref) (*sources.Login, error) {
	if !plugin.NoDaemon() {
		if daemon, err := s.client.Control(api.OpPing); err != nil || daemon.Sidecar {
			return nil, err
		}
	}
	c := caller.Self()
	t, err := new(target.Resolver).Resolve(c, ref)
	if err != nil {
		return nil, err
	}
	c.Ignore(t.IgnoreEnv)
	identity, err := t.Source.Identify(c)
	if err != nil || !identity.NeedsPerson {
		return nil, err
	}
	if plugin.NoDaemon() {
		return nil, fault.New(fault.Usage, "with KUBE_CRED_NO_DAEMON set, nothing would keep the login", "unset it, or use an identity that needs no person")
	}
	ctx, cancel := context.WithTimeout(s.ctx, personTimeout)
	defer cancel()
	made, err := step.Here(ctx, c, t.Source, step.Request{Kind: step.Login, LoginRequest: sources.LoginRequest{Person: &person{s, bufio.NewReader(s.stdin)}}})
	return &made.Login, err
}

type person struct {
	*session
	input *bufio.Reader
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
	browser := exec.Command(cmp.Or(os.Getenv("BROWSER"), opener), url)
	go func() { _ = browser.Run() }() // the address is on the screen either way
	return nil
}
