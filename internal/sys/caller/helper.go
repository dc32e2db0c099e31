package caller

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys"
)

// MaxHelperOutput bounds what a helper program may print.
const MaxHelperOutput = 1 << 20

// Noise lists the variables that differ from one process to the next without
// deciding who anyone is. A trailing * matches any ending.
var Noise = append([]string{
	"TF_*", "PLUGIN_*", "TG_*", "TRACEPARENT",
	"KUBE_CRED_*", "KUBERNETES_EXEC_INFO", "KUBE_CONFIG_PATH", "KUBE_CONFIG_PATHS", "KUBECTL_*",
	"_", "PWD", "OLDPWD", "SHLVL", "COLUMNS", "LINES", "MAKEFLAGS", "MAKELEVEL", "MFLAGS",
	"WINDOWID", "TMUX_PANE", "TERM_SESSION_ID", "ITERM_SESSION_ID", "SSH_CLIENT", "SSH_CONNECTION", "SSH_TTY",
	"KITTY_WINDOW_ID", "KITTY_PID", "KITTY_PUBLIC_KEY", "KITTY_LISTEN_ON", "WEZTERM_PANE", "WEZTERM_UNIX_SOCKET",
	"ALACRITTY_WINDOW_ID", "ALACRITTY_SOCKET", "ALACRITTY_LOG", "GNOME_TERMINAL_SCREEN", "GNOME_TERMINAL_SERVICE",
	"KONSOLE_DBUS_*", "SHELL_SESSION_ID", "TERMINATOR_UUID", "TILIX_ID", "WT_SESSION", "WT_PROFILE_ID", "WARP_SESSION_ID",
	"ZELLIJ_PANE_ID", "WINDOW", "SECURITYSESSIONID", "VSCODE_GIT_IPC_HANDLE", "VSCODE_NONCE", "DESKTOP_STARTUP_ID", "XDG_ACTIVATION_TOKEN",
	"STARSHIP_SESSION_KEY", "ATUIN_SESSION", "ATUIN_HISTORY_ID", "POSH_SESSION_ID", "POSH_PID", "P9K_TTY", "P9K_SSH", "_P9K_*",
	"MCFLY_SESSION_ID", "MCFLY_HISTORY", "DIRENV_WATCHES", "__MISE_SESSION",
	"INVOCATION_ID", "JOURNAL_STREAM", "SYSTEMD_EXEC_PID",
	"GITHUB_ACTION", "GITHUB_ACTION_*", "GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STATE",
	"GITHUB_STEP_SUMMARY", "RUNNER_TRACKING_ID", "CI_JOB_STARTED_AT", "CI_JOB_STATUS",
}, systemNoise...)

// IsNoise reports whether a variable is withheld from every helper program.
func IsNoise(name string) bool {
	return slices.ContainsFunc(Noise, func(pattern string) bool { return matches(pattern, name) })
}

// Ignore adds to [Noise] for this caller.
func (c *Caller) Ignore(names []string) { c.ignored = names }

// HelperEnv returns the sorted environment that a helper program gets and is
// keyed on. Noise is withheld, so a helper cannot depend on what the key omits.
func (c *Caller) HelperEnv() []string {
	return splitPairs(c.note(probe{kind: probeHelperEnv, name: strings.Join(c.ignored, "\x00")}))
}

// HelperDir returns the directory that a helper program is keyed on. It is empty
// if the caller ignores PWD.
func (c *Caller) HelperDir() string {
	if slices.ContainsFunc(c.ignored, func(pattern string) bool { return matches(pattern, "PWD") }) {
		return ""
	}
	return c.note(probe{kind: probeDirectory})
}

// ProgramEnv is [Caller.HelperEnv] with PWD, if that is in the key, and extra.
func (c *Caller) ProgramEnv(extra ...string) []string {
	environ := c.asSpelled(c.HelperEnv())
	if dir := c.HelperDir(); dir != "" {
		environ = append(environ, "PWD="+dir)
	}
	return append(environ, extra...)
}

func matches(pattern, name string) bool {
	prefix, wildcard := strings.CutSuffix(pattern, "*")
	return SameVariable(name, pattern) || wildcard && len(name) >= len(prefix) && SameVariable(name[:len(prefix)], prefix)
}

func (c *Caller) helperEnv(ignored []string) string {
	return c.joinPairs(func(name string) bool {
		named := func(pattern string) bool { return matches(pattern, name) }
		// An exec block can empty KUBECONFIG but not unset it, and both mean the same.
		emptied := name == "KUBECONFIG" && c.value(name) == ""
		return !emptied && !IsNoise(name) && !slices.ContainsFunc(ignored, named)
	})
}

// IsProgramPath reports whether a command names a file, and not a program on PATH.
func IsProgramPath(command string) bool { return strings.ContainsAny(command, pathMarks) }

// LookPath returns the absolute path of the program that the caller would run.
func (c *Caller) LookPath(name string) (string, bool) {
	if IsProgramPath(name) {
		name = c.Path(name)
	}
	path := c.note(probe{kind: probeProgram, name: name})
	return path, path != ""
}

func (c *Caller) findProgram(name string) string {
	candidates := []string{name}
	if !filepath.IsAbs(name) {
		candidates = nil
		for _, dir := range filepath.SplitList(c.value("PATH")) {
			if filepath.IsAbs(dir) { // as in os/exec, the working directory never supplies a program
				candidates = append(candidates, filepath.Join(dir, name))
			}
		}
	}
	for _, candidate := range candidates {
		if path := c.programAt(candidate); path != "" {
			return path
		}
	}
	return ""
}

// RunHelper runs a program with no shell, no input and [Caller.ProgramEnv],
// and returns its output. What it prints may be secret, so stderr is
// dropped and errors quote neither stream nor the arguments. A program that
// fails is taken to need a login; hint says how to get one.
func (c *Caller) RunHelper(ctx context.Context, argv, extra []string, hint string) ([]byte, error) {
	path, ok := c.LookPath(argv[0])
	if !ok {
		return nil, MissingProgram(argv[0])
	}
	var stdout cappedBuffer
	cmd := sys.Command(ctx, path, argv[1:]...)
	cmd.Env, cmd.Stdout = c.ProgramEnv(extra...), &stdout
	cmd.WaitDelay = time.Second // a helper's own agent may keep the pipe open
	if c.Exists(c.dir + "/.") { // a refresh can outlast it, and sudo can leave one that is closed to us
		cmd.Dir = c.dir
	}
	err := sys.RunUnattended(cmd)
	switch name := filepath.Base(path); {
	case fault.Is(err, fault.Usage): // it was not started
		return nil, err
	case ctx.Err() != nil:
		return nil, fault.New(fault.Unavailable, name+" did not finish in time", "run it by hand to see what it waits for")
	case stdout.overflowed:
		return nil, fault.New(fault.Other, fmt.Sprintf("%s printed more than %d MiB", name, MaxHelperOutput>>20), "it must print one credential and nothing else")
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return nil, fault.Wrap(fault.LoginRequired, err, name+" failed", hint)
	}
	return stdout.text.Bytes(), nil
}

// MissingProgram is the error for a helper that [Caller.LookPath] did not find.
func MissingProgram(name string) error {
	return fault.New(fault.NotFound, "the program "+strings.ReplaceAll(strconv.Quote(name), `\\`, `\`)+" was not found", "install it, or give its full path, in quotes if it has spaces")
}

type cappedBuffer struct {
	text       bytes.Buffer
	overflowed bool
}

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.text.Len()+len(p) > MaxHelperOutput {
		b.overflowed = true
		return 0, errors.New("too much output")
	}
	return b.text.Write(p)
}
