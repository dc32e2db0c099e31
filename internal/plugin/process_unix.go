//go:build unix

package plugin

import (
	"os"
	"strings"
	"syscall"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// ClientPID names the process that ran kube-cred.
func ClientPID() int { return os.Getppid() }

// SystemEnv returns the variables without which no process of ours works.
func SystemEnv() []string { return []string{} }

// RootDir is a working directory that keeps no disk or directory in use.
func RootDir() string { return "/" }

func programIn(dir, name string) string { return dir + "/" + name }

func isProgram(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// become returns only if the program did not start.
func become(program string, argv []string) error { return syscall.Exec(program, argv, os.Environ()) }

// EndWithPlugin has nothing to do: the kube-credd that stands in is the plugin's own process.
func EndWithPlugin() {}

func detach(program string, args, env []string, null, log *os.File, claimed ipc.Claimed) error {
	name := program
	if !strings.HasSuffix(name, "/kube-credd") { // by which a frozen one is recognised
		name = "kube-credd"
	}
	pid, err := syscall.ForkExec(program, append([]string{name}, args...), &syscall.ProcAttr{
		Dir:   RootDir(),
		Env:   env,
		Files: []uintptr{null.Fd(), null.Fd(), log.Fd(), ipc.ListenerFD: claimed.Listener.Fd(), ipc.LockFD: claimed.Lock.Fd()},
		Sys:   &syscall.SysProcAttr{Setsid: true},
	})
	if err == nil {
		go func() { _, _ = syscall.Wait4(pid, nil, 0, nil) }() // `run` can outlive a daemon
	}
	return err
}
