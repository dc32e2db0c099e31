package desktop

import (
	"runtime"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/sys/caller"
)

func splitCommand(command string) ([]string, error) { return windows.DecomposeCommandLine(command) }

func desktopBrowser(c *caller.Caller) *Browser {
	if c.Getenv("SSH_CONNECTION") != "" {
		return nil
	}
	return &Browser{open: openInDefaultBrowser}
}

// openInDefaultBrowser involves no command line, so the address stays text. It would
// also run a program, so the caller must have checked that this is a web page.
func openInDefaultBrowser(page string) {
	address, err := windows.UTF16PtrFromString(page)
	if err != nil {
		return
	}
	runtime.LockOSThread() // for good: the thread ends with this goroutine, and its COM state too
	_ = windows.CoInitializeEx(0, windows.COINIT_APARTMENTTHREADED|windows.COINIT_DISABLE_OLE1DDE)
	_ = windows.ShellExecute(0, nil, address, nil, nil, windows.SW_SHOWNORMAL) // the address is on the screen either way
}
