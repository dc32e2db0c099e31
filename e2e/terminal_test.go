//go:build unix

package e2e

import (
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const terminalPlugin = `#!/bin/sh
printf 'Password: ' >&2
read -r typed
echo run >>runs
printf '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"token-%s"}}' "$typed"
`

func TestCallersWaitForOnePromptBeyondTheirTimeout(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t).With("KUBE_CRED_TIMEOUT=6s")
	u.WriteFile("plugin", terminalPlugin)
	u.With("KUBE_CRED_TIMEOUT=").MustRun("kube-cred", "daemon", "start")
	call := []string{"exec", "--token-only", "--", "./plugin"}
	first := u.OnTerminal("kube-cred", call...)
	first.Expect("Password:")
	second := u.OnTerminal("kube-cred", call...)
	second.Expect("waiting for exec plugin")
	time.Sleep(6 * time.Second)
	first.Type("example\n")
	for _, term := range []*testbed.Terminal{first, second} {
		if term.Wait() != 0 || !strings.Contains(term.Screen(), "token-example") {
			t.Errorf("a caller got no token:\n%s", term.Screen())
		}
	}
	if runs := u.ReadFile("runs"); runs != "run\n" {
		t.Errorf("runs: %q", runs)
	}
}

func TestAnAbandonedPromptPassesToTheNextCaller(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	u.WriteFile("plugin", terminalPlugin)
	first := u.OnTerminal("kube-cred", "exec", "--", "./plugin")
	first.Expect("Password:")
	second := u.OnTerminal("kube-cred", "login", "exec", "--", "./plugin")
	second.Expect("waiting for")
	first.Type("\x03")
	second.Expect("Password:")
	second.Type("example\n")
	if second.Wait() != 0 || u.Credential("exec", "--", "./plugin").Token != "token-example" {
		t.Errorf("the login was not kept:\n%s", second.Screen())
	}
}

func TestColourNeedsATerminalAndConsent(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	for pair, coloured := range map[string]bool{"TERM=xterm": true, "NO_COLOR=1": false, "TERM=dumb": false} {
		term := u.With(pair).OnTerminal("kube-cred", "help")
		if term.Wait() != 0 || strings.Contains(term.Screen(), "\x1b[") != coloured {
			t.Errorf("with %s: %q", pair, term.Screen())
		}
	}
}

func TestCompletionInRealShells(t *testing.T) {
	t.Parallel()
	user := testbed.NewPlainUser(t).With("TERM=dumb")
	user.WriteConfig("targets:\n  production: {source: vault-kv, path: secret/x}\n")
	user.WriteFile("somefile.yaml", "")
	user.WriteFile("~/.kube/config", contextOf("me@arn:aws:eks:eu-west-1:1:cluster/main", "", "args: [get, production]"))
	completions := map[string]string{
		"login --kube-context me@arn:aws:e": "ks:eu-west-1:1:cluster/main",
		"doctor --kube-context me@arn:":     "aws:eks:eu-west-1:1:cluster/main",
		"doct":                              "or",
		"run produ":                         "ction",
		"get production --token-fie":        "ld",
		"kubeconfig vault-kv --auth app":    "role",
		"adopt --kubeconfig somef":          "ile.yaml",
		"daemon wa":                         "it",
	}
	// Each line is completed, then turned into an echo to show the result.
	interactively := func(t *testing.T, setUp, shell string, args ...string) {
		t.Helper()
		term := user.In(t).OnTerminal(shell, args...)
		term.Type(setUp + "; echo set$((1+1))up\n")
		term.Expect("set2up")
		for typed, rest := range completions {
			term.Type("kube-cred " + typed + "\t\x01echo $((1+1))=\n")
			term.Expect("2=kube-cred " + typed + rest)
		}
	}
	t.Run("bash", func(t *testing.T) {
		interactively(t, `eval "$(kube-cred completion bash)"`, "bash", "--norc", "-i")
	})
	t.Run("zsh", func(t *testing.T) {
		interactively(t, "bindkey -e; autoload -U compinit; compinit -u -D; source <(kube-cred completion zsh)", testbed.Tool(t, "shells", "zsh"), "-f", "-i")
	})
	t.Run("fish", func(t *testing.T) {
		fish := testbed.Tool(t, "shells", "fish")
		for typed, rest := range completions {
			got := user.In(t).MustRun(fish, "--no-config", "-c", "kube-cred completion fish | source; complete -C 'kube-cred "+typed+"'")
			if want := typed[strings.LastIndex(typed, " ")+1:] + rest; strings.TrimSpace(got) != want {
				t.Errorf("%s: %q, want %s", typed, got, want)
			}
		}
	})
}
