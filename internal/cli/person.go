package cli

import (
	"context"
	"strings"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/plugin"
	"github.com/kube-cred/kube-cred/internal/sources/common/browser"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/sys/desktop"
)

// person is the [sources.Person] at a session's terminal.
type person struct {
	*session
	caller *caller.Caller
	logins *loginRun
}

func noTerminal() error {
	return fault.New(fault.LoginRequired, "this login needs a person, and there is no terminal", "run the same command in a terminal")
}

func (p *person) Ask(ctx context.Context, prompt string) (string, error) {
	return p.ask(ctx, prompt, false, strings.TrimSpace)
}

func (p *person) AskSecret(ctx context.Context, prompt string) (string, error) {
	if isTerminal(p.stdin) {
		// Ctrl-C must not leave the terminal's echo off.
		interruptible, stop := sys.UntilInterrupted(ctx)
		defer stop()
		defer plugin.HideTyping()()
		ctx = interruptible
	}
	return p.ask(ctx, prompt, true, func(line string) string { return strings.TrimRight(line, "\r\n") })
}

// errInterrupted ends the command as Ctrl-C does anywhere else.
var errInterrupted = &exitStatus{status: sys.InterruptedStatus}

// ask also takes its answer from a pipe, as from a hardware key's tool.
func (p *person) ask(ctx context.Context, prompt string, hidden bool, trim func(string) string) (string, error) {
	if isTerminal(p.stdin) {
		p.stderr.printf("%s: ", printable(strings.TrimRight(prompt, ": ")))
	} else {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, p.client.Daemon.Timeout)
		defer cancel()
	}
	line := p.typed.next(ctx)
	if isTerminal(p.stdin) && (hidden || !strings.HasSuffix(line, "\n")) { // or the terminal has echoed one
		p.stderr.printf("\n")
	}
	switch answer := trim(line); {
	case answer != "":
		return answer, nil
	case !isTerminal(p.stdin):
		return "", noTerminal()
	case ctx.Err() == context.Canceled:
		return "", errInterrupted
	}
	return "", fault.New(fault.LoginRequired, "nothing was entered", "try again")
}

func (p *person) AtTerminal() bool { return isTerminal(p.stdin) && plugin.MayPrompt() }

func (p *person) Tell(text string) { p.stderr.note("%s", printable(text)) }

func (p *person) HasBrowser() bool {
	return !p.logins.noBrowser && desktop.FindBrowser(p.caller) != nil
}

func (p *person) Visit(_ context.Context, page string) error {
	if !p.isPresent() {
		return noTerminal()
	}
	if err := browser.CheckPage(page); err != nil {
		return err
	}
	if !p.HasBrowser() {
		p.stderr.note("to log in, visit\n\n    %s\n", page)
		return nil
	}
	p.stderr.note("finish the login in your browser; if none opens, visit\n\n    %s\n", page)
	if err := desktop.FindBrowser(p.caller).Open(page); err != nil {
		p.stderr.note("warning: BROWSER was not started: %s", printable(err.Error()))
	}
	return nil
}

// isPresent keeps a script from waiting for a browser, unless it asked for the address.
func (p *person) isPresent() bool {
	return p.logins.noBrowser || isTerminal(p.stdin) || isTerminal(p.stderr.file)
}

func (p *person) Run(ctx context.Context, argv ...string) error {
	if !p.isPresent() {
		return noTerminal()
	}
	program, found := p.caller.LookPath(argv[0])
	if !found {
		return caller.MissingProgram(argv[0])
	}
	cmd := sys.Command(ctx, program, argv[1:]...)
	cmd.Env, _ = p.caller.Process()
	cmd.Stdin, cmd.Stdout, cmd.Stderr = p.stdin, p.stderr.file, p.stderr.file // stdout may be kubectl's
	if err := cmd.Run(); fault.Is(err, fault.Usage) {                         // it was not started
		return err
	} else if err != nil {
		return fault.Wrap(fault.LoginRequired, err, argv[0]+" failed", "see its messages above, and try again")
	}
	return nil
}
