//go:build unix

package sys

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/kube-cred/kube-cred/internal/ipc"
)

// signalWait lets a thawed daemon finish its calls and revoke its logins.
const signalWait = 20 * time.Second

// EndFrozen ends a daemon of this user's that does not answer, and reports
// whether it has gone.
func EndFrozen(daemon ipc.Peer) bool {
	if daemon.UID != os.Geteuid() || !isDaemon(daemon.PID) {
		return false
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		_ = syscall.Kill(daemon.PID, signal)
		_ = syscall.Kill(daemon.PID, syscall.SIGCONT)
		for giveUp := time.Now().Add(signalWait); time.Now().Before(giveUp); time.Sleep(20 * time.Millisecond) {
			if !isDaemon(daemon.PID) {
				return true
			}
		}
	}
	return false
}

// isDaemon guards against a pid that another program has taken since. A process
// that has ended has no command line.
func isDaemon(pid int) bool {
	line, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/cmdline")
	if runtime.GOOS == "darwin" {
		line, err = exec.Command("/bin/ps", "-o", "comm=", "-p", strconv.Itoa(pid)).Output()
	}
	program, _, _ := strings.Cut(strings.TrimSpace(string(line)), "\x00")
	return err == nil && filepath.Base(program) == "kube-credd"
}
