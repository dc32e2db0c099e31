package sys

import (
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/plugin"
)

const endWaitMillis = 20_000

// EndFrozen ends a daemon of this user's that does not answer, and reports
// whether it has gone.
func EndFrozen(daemon ipc.Peer) bool {
	process, err := windows.OpenProcess(windows.PROCESS_TERMINATE|windows.PROCESS_QUERY_LIMITED_INFORMATION|windows.SYNCHRONIZE, false, uint32(daemon.PID))
	if err != nil {
		return false
	}
	defer windows.CloseHandle(process) //nolint:errcheck // nothing depends on it
	// Another program may have taken the pid since.
	isDaemon := strings.EqualFold(filepath.Base(plugin.ProgramOf(syscall.Handle(process))), "kube-credd.exe")
	if daemon.UID != ipc.Self().UID || !isDaemon || windows.TerminateProcess(process, 1) != nil {
		return false
	}
	event, _ := windows.WaitForSingleObject(process, endWaitMillis)
	return event == windows.WAIT_OBJECT_0
}
