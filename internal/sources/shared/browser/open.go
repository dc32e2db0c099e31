// Package browser is what the logins that happen on a web page share: opening
// the page, taking its redirect on a loopback port, and the device code.
package browser

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Opener is a command that shows a page on the person's screen.
type Opener struct {
	argv, environ []string
}

// Find returns the caller's opener, or nil. $BROWSER lists commands with colons,
// and shuts out the desktop's own.
func Find(c *caller.Caller) *Opener {
	for _, argv := range candidates(c) {
		if program, found := c.LookPath(argv[0]); found {
			environ, _ := c.Process()
			return &Opener{append([]string{program}, argv[1:]...), environ}
		}
	}
	return nil
}

func candidates(c *caller.Caller) (commands [][]string) {
	switch chosen := c.Getenv("BROWSER"); {
	case chosen != "":
		for command := range strings.SplitSeq(chosen, ":") {
			if words, _ := shlex.Split(command); len(words) > 0 {
				commands = append(commands, []string{command}, words) // a path may hold spaces
			}
		}
	case runtime.GOOS == "darwin":
		if c.Getenv("SSH_CONNECTION") == "" {
			commands = [][]string{{"open"}}
		}
	case c.Getenv("WSL_DISTRO_NAME") != "":
		commands = [][]string{{"wslview"}, {"xdg-open"}}
	case c.Getenv("DISPLAY") != "" || c.Getenv("WAYLAND_DISPLAY") != "":
		commands = [][]string{{"xdg-open"}}
	}
	return commands
}

// Open does not wait, and reports nothing: the address is on the screen either way.
func (o *Opener) Open(page string) {
	args := slices.Clone(o.argv[1:])
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "%s") }); i >= 0 {
		args[i] = strings.ReplaceAll(args[i], "%s", page)
	} else {
		args = append(args, page)
	}
	cmd := exec.Command(o.argv[0], args...)
	cmd.Env, cmd.SysProcAttr = o.environ, &syscall.SysProcAttr{Setsid: true} // Ctrl-C must not close the browser
	go func() { _ = cmd.Run() }()
}

// CheckPage refuses a server's text that an opener could take for a file or a
// flag, or that could drive the terminal.
func CheckPage(page string) error {
	isWeb := strings.HasPrefix(page, "https://") || strings.HasPrefix(page, "http://")
	if !isWeb || strings.ContainsFunc(page, func(r rune) bool { return r <= ' ' || r >= 0x7f && r <= 0x9f }) {
		return fault.New(fault.Refused, "the login page is not a web address", "check the identity provider's settings")
	}
	return nil
}
