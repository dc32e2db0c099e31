package sys

import (
	"errors"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"golang.org/x/sys/windows"
)

// Detach keeps a program that is yet to start from the console and its Ctrl-C. It
// gets a console with no window, so that what it starts opens none either.
func Detach(cmd *exec.Cmd) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.CreationFlags |= windows.CREATE_NO_WINDOW
}

// IsRunning reports whether there is a process of that id.
func IsRunning(pid int) bool {
	process, err := windows.OpenProcess(windows.SYNCHRONIZE, false, uint32(pid))
	if err != nil {
		return errors.Is(err, windows.ERROR_ACCESS_DENIED)
	}
	defer windows.CloseHandle(process) //nolint:errcheck // it was only looked at
	event, _ := windows.WaitForSingleObject(process, 0)
	return event != windows.WAIT_OBJECT_0
}

// ShellJob names the pipeline or command line that this process belongs to.
// Windows keeps no such groups, so each process is its own.
func ShellJob() string { return strconv.Itoa(os.Getpid()) }
