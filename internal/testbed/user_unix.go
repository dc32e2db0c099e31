//go:build unix

package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

const gatewayFiles = "gateway-*.sock"

// moveIn sets the variables by which programs find the user's directories.
func (u *User) moveIn(temp string) {
	u.RuntimeDir = filepath.Join(filepath.Dir(u.Home), "run")
	u.SetPairs("HOME="+u.Home, "XDG_RUNTIME_DIR="+u.RuntimeDir, "TMPDIR="+temp)
}

// DaemonDir holds the daemon's socket and log, and the gateways'.
func (u *User) DaemonDir() string { return filepath.Join(u.RuntimeDir, "kube-cred") }

func (u *User) runAs(cmd *exec.Cmd) {
	if u.UID != os.Geteuid() {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(u.UID), Gid: uint32(u.UID)}}
	}
}
