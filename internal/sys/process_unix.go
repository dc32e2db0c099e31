//go:build unix

package sys

import (
	"errors"
	"os/exec"
	"strconv"
	"syscall"
)

// Detach keeps a program that is yet to start from the terminal and its signals.
func Detach(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} }

// IsRunning reports whether there is a process of that id.
func IsRunning(pid int) bool { return !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) }

// ShellJob names the pipeline or command line that this process belongs to.
func ShellJob() string { return strconv.Itoa(syscall.Getpgrp()) }
