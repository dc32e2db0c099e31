package desktop

import (
	"path/filepath"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func splitCommand(command string) ([]string, error) { return windows.DecomposeCommandLine(command) }

// desktopBrowser is the default one. No shell sees the address, and it is opened
// from another process because a login runs with few of the caller's variables.
func desktopBrowser(c *caller.Caller) *Browser {
	if c.Getenv("SSH_CONNECTION") != "" {
		return nil
	}
	system, _ := windows.GetSystemDirectory() // without it, nothing is found
	return firstInstalled(c, []string{filepath.Join(system, "rundll32.exe"), "url.dll,FileProtocolHandler"})
}
