package plugin

import (
	"os"
	"syscall"
)

// A console's input modes, from <consoleapi.h>.
const (
	lineInput = 0x2
	echoInput = 0x4
)

var setConsoleMode = kernel32.NewProc("SetConsoleMode")

func isTerminal(handle syscall.Handle) bool {
	var modes uint32
	return syscall.GetConsoleMode(handle, &modes) == nil
}

// MayPrompt reports whether this process may ask the person at its console. It
// may not under a full-screen program, which reads keys and not lines.
func MayPrompt() bool {
	var modes uint32
	return !IsOn(os.Getenv("KUBE_CRED_NO_PROMPT")) && syscall.GetConsoleMode(syscall.Stdin, &modes) == nil && modes&lineInput != 0
}

// HideTyping turns the console's echo off, and returns the way back.
func HideTyping() (show func()) {
	var before uint32
	if syscall.GetConsoleMode(syscall.Stdin, &before) != nil {
		return func() {}
	}
	set := func(modes uint32) { _, _, _ = setConsoleMode.Call(uintptr(syscall.Stdin), uintptr(modes)) }
	set(before &^ echoInput)
	return func() { set(before) }
}
