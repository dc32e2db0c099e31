package sys

import (
	"os"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	console   = windows.NewLazySystemDLL("kernel32.dll")
	peekEvent = console.NewProc("PeekConsoleInputW")
	putEvent  = console.NewProc("WriteConsoleInputW")
	takeEvent = console.NewProc("ReadConsoleInputW")
)

// consoleEvent is an INPUT_RECORD, with the members of a key's.
type consoleEvent struct {
	kind                       uint16
	down                       int32
	repeats, key, _, character uint16
	_                          uint32
}

// isTyping is false of a change of focus, and of the release of the Enter that ran
// the command. A character that has no key comes with the release of Alt.
func (e consoleEvent) isTyping() bool {
	return e.kind == windows.KEY_EVENT && e.character != 0 && (e.down != 0 || e.key == windows.VK_MENU)
}

// HasInput waits up to that long for something to read, and reads nothing. A console
// edits a line only during a read, so the first character counts.
func HasInput(file *os.File, wait time.Duration) bool {
	for deadline := time.Now().Add(wait); ; {
		if state, _ := windows.WaitForSingleObject(windows.Handle(file.Fd()), uint32(max(0, time.Until(deadline).Milliseconds()))); state == uint32(windows.WAIT_TIMEOUT) {
			return false
		}
		var event consoleEvent
		var count uint32
		if ok, _, _ := peekEvent.Call(file.Fd(), uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&count))); ok == 0 || event.isTyping() {
			return true // the read says what is wrong
		} else if count == 0 {
			return false
		}
		_, _, _ = takeEvent.Call(file.Fd(), uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&count)))
	}
}

// EndLine lets a read of a terminal return with the part of a line that it has, and
// reports whether it did. It presses Enter, since not every console can cancel a read.
func EndLine(file *os.File) bool {
	return pressKey(file, consoleEvent{kind: windows.KEY_EVENT, down: 1, repeats: 1, key: windows.VK_RETURN, character: '\r'})
}

func pressKey(file *os.File, event consoleEvent) bool {
	var count uint32
	ok, _, _ := putEvent.Call(file.Fd(), uintptr(unsafe.Pointer(&event)), 1, uintptr(unsafe.Pointer(&count)))
	return ok != 0
}
