//go:build windows

package windows

import (
	"crypto/rand"
	"os"
	"strings"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestRunGivesAClientItsCredentialAndPassesOnItsExitCode(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	overridden := w.With("Kube_Token=another", "kubeconfig=absent")
	w.wantAccount(overridden, "kube-cred", "run", "prod", "--", "kubeclient", "whoami")
	w.wantAccount(overridden, "kube-cred", "run", "prod", "--gateway", "--", "kubeclient", "whoami")
	w.wantFetches(1)
	w.WriteFile("step.cmd", "@if defined KUBE_TOKEN exit /b 1\r\n@exit /b 300\r\n")
	for command, want := range map[string]int{`.\step`: 300, "absent": 127} {
		if result := overridden.Run("kube-cred", "run", "prod", "--", command); result.Code != want {
			t.Errorf("%s: exit %d, want %d: %s", command, result.Code, want, result.Stderr)
		}
	}
}

func TestRunLetsItsCommandAnswerCtrlC(t *testing.T) {
	t.Parallel()
	run := newVaultWorld(t).Command("kube-cred", "run", "prod", "--", "interrupted")
	run.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW} // a console of its own
	var stderr strings.Builder
	run.Stderr = &stderr
	kubeconfig, _ := run.Output()
	if code := run.ProcessState.ExitCode(); code != 41 {
		t.Errorf("exit %d, want 41 for one interrupt: %s", code, &stderr)
	}
	if _, err := os.Stat(string(kubeconfig)); len(kubeconfig) == 0 || err == nil {
		t.Errorf("the kubeconfig %q is left", kubeconfig)
	}
}

func TestKillingThePluginEndsItsStandIn(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t).With(`KUBE_CRED_SOCKET=\\.\pipe\`+rand.Text(), "KUBE_CRED_TIMEOUT=1h")
	wait := u.Command("kube-cred", "daemon", "wait")
	if err := wait.Start(); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "kube-credd to stand in", func() bool { return childOf(t, wait.Process.Pid) != 0 })
	standIn := childOf(t, wait.Process.Pid)
	_ = wait.Process.Kill()
	testbed.AwaitExit(t, standIn)
	_ = wait.Wait()
}

func childOf(t *testing.T, parent int) int {
	t.Helper()
	all, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer windows.Close(all)
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err = windows.Process32First(all, &entry); err == nil; err = windows.Process32Next(all, &entry) {
		if int(entry.ParentProcessID) == parent && windows.UTF16ToString(entry.ExeFile[:]) == "kube-credd.exe" {
			return int(entry.ProcessID)
		}
	}
	return 0
}
