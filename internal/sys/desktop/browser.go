// Package desktop opens a web page on the person's screen.
package desktop

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

// Browser is a command that shows a page on the person's screen.
type Browser struct {
	argv, environ []string
}

// FindBrowser returns the caller's, or nil. $BROWSER lists commands as PATH lists
// directories, and shuts out the desktop's own.
func FindBrowser(c *caller.Caller) *Browser {
	chosen := c.Getenv("BROWSER")
	if chosen == "" {
		return desktopBrowser(c)
	}
	var commands [][]string
	for command := range strings.SplitSeq(chosen, string(os.PathListSeparator)) {
		if words, _ := splitCommand(command); len(words) > 0 {
			commands = append(commands, []string{command}, words) // a path may hold spaces
		}
	}
	return firstInstalled(c, commands...)
}

func firstInstalled(c *caller.Caller, commands ...[]string) *Browser {
	for _, argv := range commands {
		if program, found := c.LookPath(argv[0]); found {
			environ, _ := c.Process()
			return &Browser{append([]string{program}, argv[1:]...), environ}
		}
	}
	return nil
}

// Open does not wait. It fails only if the command cannot be given this address.
func (b *Browser) Open(page string) error {
	args := slices.Clone(b.argv[1:])
	if i := slices.IndexFunc(args, func(arg string) bool { return strings.Contains(arg, "%s") }); i >= 0 {
		args[i] = strings.ReplaceAll(args[i], "%s", page)
	} else {
		args = append(args, page)
	}
	cmd := sys.Command(context.Background(), b.argv[0], args...)
	cmd.Env = b.environ
	go func() { _ = sys.RunUnattended(cmd) }() // Ctrl-C must not close the browser
	return cmd.Err
}
