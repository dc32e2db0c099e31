package testbed

import (
	"os"
	"os/exec"
	"path/filepath"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

const gatewayFiles = "gateway-*"

// moveIn sets the variables by which programs find the user's directories.
func (u *User) moveIn(temp string) {
	u.RuntimeDir = filepath.Join(u.Home, "AppData", "Local")
	u.SetPairs("USERPROFILE="+u.Home, "APPDATA="+filepath.Join(u.Home, "AppData", "Roaming"), "LOCALAPPDATA="+u.RuntimeDir, "TEMP="+temp, "TMP="+temp,
		"SystemRoot="+os.Getenv("SystemRoot"), "ComSpec="+filepath.Join(SystemPath(u.tb), "cmd.exe"), "PATHEXT=.COM;.EXE;.BAT;.CMD")
}

// DaemonDir holds the daemon's socket and log, and the gateways'.
func (u *User) DaemonDir() string { return ipc.Dir(ipc.PersonalSocketOf(u.Getenv)) }

// runAs has nothing to do, since all users share one account.
func (*User) runAs(*exec.Cmd) {}
