package sys

import (
	"os"
	"time"

	"golang.org/x/sys/windows"
)

// HasInput waits up to that long for something to read, and reads nothing.
func HasInput(file *os.File, wait time.Duration) bool {
	event, _ := windows.WaitForSingleObject(windows.Handle(file.Fd()), uint32(wait.Milliseconds()))
	return event != uint32(windows.WAIT_TIMEOUT)
}
