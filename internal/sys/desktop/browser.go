// Package desktop opens a web page on the person's screen.
package desktop

import (
	"os/exec"
	"runtime"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Browser is a command that shows a page on the person's screen.
type Browser struct {
	argv, environ []string
}

// FindBrowser returns the caller's, or nil. $BROWSER lists commands with colons,
// and shuts out the desktop's own.
func FindBrowser(c *caller.Caller) *Browser {
	for _, argv := range candidates(c) {
		if program, found := c.LookPath(argv[0]); found {
			environ, _ := c.Process()
			return &Browser{append([]string{program}, argv[1:]...), environ}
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
func (b *Browser) Open(page string) {
	args := slices.Clone(b.argv[1:])
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "%s") }); i >= 0 {
		args[i] = strings.ReplaceAll(args[i], "%s", page)
	} else {
		args = append(args, page)
	}
	cmd := exec.Command(b.argv[0], args...)
	cmd.Env = b.environ
	sys.Detach(cmd) // Ctrl-C must not close the browser
	go func() { _ = cmd.Run() }()
}
