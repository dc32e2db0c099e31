// Package sys holds what differs between operating systems, in the terms of its
// callers. Only it, the packages below it, ipc and plugin make system calls.
package sys

import (
	"os/exec"
	"runtime"

	"github.com/kube-cred/kube-cred/internal/plugin"
)

// Platform is such as linux/amd64.
const Platform = runtime.GOOS + "/" + runtime.GOARCH

// SelfCommand prepares kube-credd in one of its roles, with no directory or variable of its caller's.
func SelfCommand(args ...string) (*exec.Cmd, error) {
	program, err := SelfPath()
	return &exec.Cmd{Path: program, Args: append([]string{"kube-credd"}, args...), Env: plugin.SystemEnv(), Dir: plugin.RootDir()}, err
}
