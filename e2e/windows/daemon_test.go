//go:build windows

package windows

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"

	"github.com/kube-cred/kube-cred/internal/ipc"
	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// Each call also ends only once its output is closed, which a daemon must not hold.
func TestTwentyCallersShareADaemonAndAFetch(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	results := make([]testbed.Result, 20)
	var callers sync.WaitGroup
	for i := range results {
		callers.Go(func() { results[i] = w.Run("kube-cred", "get", "prod") })
	}
	callers.Wait()
	for _, result := range results {
		if result.Code != 0 || result.Stdout != results[0].Stdout {
			t.Errorf("exit %d, the first's credential: %t\n%s", result.Code, result.Stdout == results[0].Stdout, result.Stderr)
		}
	}
	w.wantFetches(1)
	if got := w.cluster.WhoIs(t, testbed.ParseCredential(t, results[0].Stdout)).Username; got != w.account {
		t.Errorf("the cluster sees %q", got)
	}
	log := testbed.AwaitText(t, func() string { return w.ReadFile(filepath.Join(w.DaemonDir(), "agent.log")) }, "msg=listening")
	if starts := strings.Count(log, "msg=listening"); starts != 1 {
		t.Errorf("%d daemons started", starts)
	}
}

func TestAKilledDaemonCostsNoFetch(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	first := w.Credential("get", "prod")
	cache := filepath.Join(w.DaemonDir(), "cache.db")
	if !sys.IsPrivate(w.DaemonDir()) || !sys.IsPrivate(cache) {
		t.Error("the cache is open to others")
	}
	w.KillDaemon()
	if w.Credential("get", "prod") != first {
		t.Error("the next daemon has another credential")
	}
	w.wantFetches(1)
	if holding := w.FilesHolding(first.Token); len(holding) > 0 {
		t.Errorf("the token is in %v", holding)
	}

	w.MustRun("kube-cred", "forget", "--all")
	w.KillDaemon()
	w.Credential("get", "prod")
	w.wantFetches(2)
}

func TestALargeLogIsEmptied(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	log := u.WriteFile(filepath.Join(u.DaemonDir(), "agent.log"), strings.Repeat("old\n", 300_000))
	u.With("KUBE_CRED_IDLE_TIMEOUT=4s").MustRun("kube-cred", "daemon", "start")
	testbed.Eventually(t, "the log to be emptied", func() bool { return !strings.Contains(u.ReadFile(log), "old\n") })
}

func TestACallOutlivesTheDaemonThatItWaitsFor(t *testing.T) {
	t.Parallel()
	w := newVaultWorld(t)
	w.front.Set(testbed.Stalled)
	call := w.Start("kube-cred", "get", "prod")
	testbed.Eventually(t, "a request to reach Vault", func() bool { return len(w.front.Requests()) > 0 })
	w.KillDaemon()
	w.front.Set(testbed.Up)
	if result := call.Wait(); result.Code != 0 {
		t.Errorf("exit %d: %s", result.Code, result.Stderr)
	}
}

// The first call takes the one connection that the system accepts for it.
func TestAFrozenDaemonIsNamedAndEnded(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	u.MustRun("kube-cred", "daemon", "start")
	pid := u.Daemon().PID
	process, err := windows.OpenProcess(windows.PROCESS_SUSPEND_RESUME, false, uint32(pid))
	if err != nil {
		t.Fatal(err)
	}
	defer windows.Close(process)
	_, _, _ = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtSuspendProcess").Call(uintptr(process))
	hasty := u.With("KUBE_CRED_TIMEOUT=200ms")
	for range 2 {
		hasty.MustFail(3, []string{"get", "prod"}, "(pid "+strconv.Itoa(pid)+")", "did not answer")
	}
	if hasty.MustRun("kube-cred", "daemon", "stop"); testbed.Alive(pid) {
		t.Error("it still runs")
	}
}

func TestADaemonThatCannotStartIsNotStartedForEver(t *testing.T) {
	t.Parallel()
	u, dir := testbed.NewUser(t), testbed.SharedDir(t)
	unpack(t, dir, "1", "kube-cred", "kubeclient")
	if err := os.Rename(dir+`\kubeclient.exe`, dir+`\kube-credd.exe`); err != nil {
		t.Fatal(err)
	}
	u.With("PATH="+dir, "KUBE_CRED_TIMEOUT=5m").MustFail(3, []string{"get", "prod"}, "keeps closing", "agent.log")
}

func TestADaemonByHandListensAtANamedPipe(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t).With("KUBE_CRED_SOCKET=" + ipc.PipePrefix + rand.Text())
	daemon := u.Start("kube-credd")
	if u.With("KUBE_CRED_TIMEOUT=5m").MustRun("kube-cred", "daemon", "wait"); u.Daemon().PID != daemon.PID {
		t.Errorf("%d answers, want %d", u.Daemon().PID, daemon.PID)
	}
	if second := u.Run("kube-credd"); second.Code != 3 || !strings.Contains(second.Stderr, "already listens") {
		t.Errorf("a second: exit %d: %s", second.Code, second.Stderr)
	}
	if u.MustRun("kube-cred", "daemon", "stop"); daemon.Wait().Code != 0 {
		t.Error(daemon.Output().Stderr)
	}
	if sidecar := u.Run("kube-credd", "--sidecar", "--config", "targets.yaml"); sidecar.Code != 2 || !strings.Contains(sidecar.Stderr, "not available on windows") {
		t.Errorf("a sidecar: exit %d: %s", sidecar.Code, sidecar.Stderr)
	}
}

// As a CI runner does with a step.
func TestAJobThatEndsCostsARestartAtMost(t *testing.T) {
	t.Parallel()
	for limit, survives := range map[uint32]bool{0: false, windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK: true} {
		w := newVaultWorld(t)
		job, err := windows.CreateJobObject(nil, nil)
		limits := windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION{BasicLimitInformation: windows.JOBOBJECT_BASIC_LIMIT_INFORMATION{LimitFlags: limit}}
		if err == nil {
			_, err = windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
		}
		step := w.Command("kube-cred", "get", "prod")
		step.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED}
		if err = errors.Join(err, step.Start()); err != nil {
			t.Fatal(err)
		}
		_ = step.Process.WithHandle(func(process uintptr) {
			err = windows.AssignProcessToJobObject(job, windows.Handle(process))
			_, _, _ = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess").Call(process)
		})
		if err = errors.Join(err, step.Wait()); err != nil {
			t.Fatal(err)
		}
		pid := w.Daemon().PID
		if err = errors.Join(windows.TerminateJobObject(job, 1), windows.Close(job)); err != nil {
			t.Fatal(err)
		}
		if !survives {
			testbed.AwaitExit(t, pid)
		}
		if w.Credential("get", "prod"); (w.Daemon().PID == pid) != survives {
			t.Errorf("a daemon that should survive (%t) was %d, and is %d", survives, pid, w.Daemon().PID)
		}
		w.wantFetches(1)
	}
}
