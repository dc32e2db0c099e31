package sys

import (
	"os"

	"golang.org/x/sys/windows"
)

// EnableEscapes reports whether a terminal can take escape sequences. Unless it
// is asked, a console prints them as text.
func EnableEscapes(terminal *os.File) bool {
	var mode uint32
	console := windows.Handle(terminal.Fd())
	return windows.GetConsoleMode(console, &mode) == nil && windows.SetConsoleMode(console, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
