//go:build unix

package desktop

import (
	"runtime"

	"github.com/google/shlex"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func splitCommand(command string) ([]string, error) { return shlex.Split(command) }

func desktopBrowser(c *caller.Caller) *Browser {
	switch {
	case runtime.GOOS == "darwin":
		if c.Getenv("SSH_CONNECTION") == "" {
			return firstInstalled(c, []string{"open"})
		}
	case c.Getenv("WSL_DISTRO_NAME") != "":
		return firstInstalled(c, []string{"wslview"}, []string{"xdg-open"})
	case c.Getenv("DISPLAY") != "" || c.Getenv("WAYLAND_DISPLAY") != "":
		return firstInstalled(c, []string{"xdg-open"})
	}
	return nil
}
