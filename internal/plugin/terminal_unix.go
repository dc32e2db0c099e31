//go:build unix

package plugin

import (
	"os"
	"syscall"
	"unsafe"
)

func isTerminal(fd int) bool {
	var size [4]uint16
	return ioctl(fd, syscall.TIOCGWINSZ, unsafe.Pointer(&size))
}

// MayPrompt reports whether this process may ask the person at its terminal. It
// may not from the background, nor under a full-screen program, which has put
// the terminal in raw mode.
func MayPrompt() bool {
	var group int32
	var modes syscall.Termios
	return !IsOn(os.Getenv("KUBE_CRED_NO_PROMPT")) &&
		ioctl(syscall.Stdin, syscall.TIOCGPGRP, unsafe.Pointer(&group)) && int(group) == syscall.Getpgrp() &&
		ioctl(syscall.Stdin, getModes, unsafe.Pointer(&modes)) && modes.Lflag&syscall.ICANON != 0
}

func ioctl(fd int, request uintptr, result unsafe.Pointer) bool {
	_, _, errno := syscall.RawSyscall(syscall.SYS_IOCTL, uintptr(fd), request, uintptr(result))
	return errno == 0
}

// HideTyping turns the terminal's echo off, and returns the way back. Lines are
// still edited by the terminal, so that other callers see no full-screen program.
func HideTyping() (show func()) {
	var before syscall.Termios
	if !ioctl(syscall.Stdin, getModes, unsafe.Pointer(&before)) {
		return func() {}
	}
	hidden := before
	hidden.Lflag &^= syscall.ECHO
	ioctl(syscall.Stdin, setModes, unsafe.Pointer(&hidden))
	return func() { ioctl(syscall.Stdin, setModes, unsafe.Pointer(&before)) }
}
