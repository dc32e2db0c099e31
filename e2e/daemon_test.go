//go:build unix

package e2e

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// Uids that no account needs to have.
const (
	jobUID      = 61001
	strangerUID = 61002
	sidecarUID  = 61003
)

// daemonWorld is a user whose Vault has the secrets of [vaultWithSecrets],
// behind a front of the user's own.
type daemonWorld struct {
	*testbed.User
	front *testbed.Front
}

// daemonWorlds gives any number of users the [sharedVault].
func daemonWorlds(t *testing.T) (vault *testbed.Vault, as func(t *testing.T, uid int) daemonWorld) {
	t.Helper()
	vault, reader := sharedVault(t)
	return vault, func(t *testing.T, uid int) daemonWorld {
		t.Helper()
		front := vault.NewFront(t)
		return daemonWorld{testbed.NewUserWithUID(t, uid).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.Token(t, reader)), front}
	}
}

// file names one of the daemon's files.
func (w daemonWorld) file(name string) string { return filepath.Join(w.RuntimeDir, "kube-cred", name) }

func (w daemonWorld) log() string { return w.ReadFile(w.file("agent.log")) }

// starts counts the daemons so far. One may answer before it has logged its start.
func (w daemonWorld) starts(t *testing.T) int {
	t.Helper()
	if pid := w.Daemon().PID; pid != 0 {
		testbed.AwaitText(t, w.log, " pid="+strconv.Itoa(pid)+"\n")
	}
	return strings.Count(w.log(), "msg=listening")
}

func (w daemonWorld) reads(name string) int { return w.front.Count("secret/data/" + name) }

func (w daemonWorld) awaitRequest(t *testing.T) {
	t.Helper()
	testbed.Eventually(t, "a request to reach Vault", func() bool { return len(w.front.Requests()) > 0 })
}

func daemonMust(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func daemonWantToken(t *testing.T, result testbed.Result, name string) {
	t.Helper()
	if result.Code != 0 || !strings.Contains(result.Stdout, `"token-`+name+`"`) {
		t.Errorf("exit %d, without the token of secret/%s: %s", result.Code, name, result.Stderr)
	}
}

// daemonEavesdropper listens as the test's own uid, answers nonsense, and
// returns a function that gives all that it has been sent.
func daemonEavesdropper(t *testing.T, path string) (heard func() string) {
	t.Helper()
	daemonMust(t, os.MkdirAll(filepath.Dir(path), 0o755))
	listener, err := net.Listen("unix", path)
	daemonMust(t, err)
	daemonMust(t, os.Chmod(path, 0o666))
	var all strings.Builder
	var listening sync.WaitGroup
	listening.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, "not a daemon\n")
			_, _ = io.Copy(&all, conn)
			conn.Close()
		}
	})
	heard = func() string {
		listener.Close()
		listening.Wait()
		return all.String()
	}
	t.Cleanup(func() { heard() })
	return heard
}

func TestDaemonStartsOnce(t *testing.T) {
	_, as := daemonWorlds(t)
	for _, name := range []string{"a hundred race to start it", "the one who started it is killed"} {
		t.Run(name, func(t *testing.T) {
			w := as(t, os.Geteuid())
			w.Setenv("KUBE_CRED_TIMEOUT", "2m")
			w.front.Set(testbed.Stalled)
			// One shell's jobs start closer together than the test's own would.
			const race = `for i in $(seq 100); do kube-cred "$@" >answer-$i & done; touch started; wait`
			first := w.Command("kube-cred", vaultKV("a")...)
			first.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			if strings.Contains(name, "killed") {
				daemonMust(t, first.Start())
				w.awaitRequest(t)
			}
			callers := w.Start("sh", append([]string{"-c", race, "sh"}, vaultKV("a")...)...)
			testbed.Eventually(t, "all to start", func() bool { _, err := os.Stat(w.Path("started")); return err == nil })
			if first.Process != nil {
				daemonMust(t, syscall.Kill(-first.Process.Pid, syscall.SIGKILL)) // as a cancelled CI step is
				_ = first.Wait()
			}
			w.front.Set(testbed.Up)
			stderr := callers.Wait().Stderr
			for i := range 100 {
				daemonWantToken(t, testbed.Result{Stdout: w.ReadFile("answer-" + strconv.Itoa(i+1)), Stderr: stderr}, "a")
			}
			vaultWantCount(t, "daemons", w.starts(t), 1)
			vaultWantCount(t, "logins", w.front.Count("auth/token/lookup-self"), 1)
			vaultWantCount(t, "reads", w.reads("a"), 1)
		})
	}
}

func TestDaemonIsDetached(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)
	w := as(t, os.Geteuid())
	reader, writer, err := os.Pipe()
	daemonMust(t, err)
	defer reader.Close()
	cmd := w.Command("kube-cred", vaultKV("a")...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = writer, writer, writer
	cmd.ExtraFiles = []*os.File{writer, writer, writer, writer, 40: writer}
	daemonMust(t, cmd.Run())
	writer.Close()
	daemonMust(t, reader.SetReadDeadline(time.Now().Add(time.Minute)))
	if _, err := io.ReadAll(reader); err != nil {
		t.Errorf("the caller's pipe is still held: %v", err)
	}

	pid := w.Daemon().PID
	if group, err := syscall.Getpgid(pid); err != nil || group != pid {
		t.Errorf("daemon %d is in process group %d: %v", pid, group, err)
	}
	if runtime.GOOS == "linux" {
		process := "/proc/" + strconv.Itoa(pid)
		if environ := testbed.ReadFile(t, process+"/environ"); environ != "GOGC=off\x00GOMAXPROCS=1\x00" {
			t.Errorf("the daemon has %d bytes of environment, want only its two runtime settings", len(environ))
		}
		if dir, _ := os.Readlink(process + "/cwd"); dir != "/" {
			t.Errorf("the daemon holds the directory %q", dir)
		}
	}
	for name, want := range map[string]os.FileMode{"": 0o700, "agent.sock": 0o600, "cache.db": 0o600, "agent.log": 0o600} {
		if info, err := os.Stat(w.file(name)); err != nil || info.Mode().Perm() != want {
			t.Errorf("%s does not have mode %o: %v", w.file(name), want, err)
		}
	}
}

func TestDaemonSocket(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)

	t.Run("a dead one is replaced", func(t *testing.T) {
		w := as(t, os.Geteuid())
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "daemons before the kill", w.starts(t), 1)
		w.KillDaemon()
		_, err := os.Stat(w.file("agent.sock"))
		daemonMust(t, err)
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "daemons", w.starts(t), 2)
		vaultWantCount(t, "reads", w.reads("a"), 1)
	})

	t.Run("a live one is left alone, even if it does not answer", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.MustRun("kube-cred", "daemon", "start")
		pid := w.Daemon().PID
		daemonMust(t, syscall.Kill(pid, syscall.SIGSTOP))
		defer func() { _ = syscall.Kill(pid, syscall.SIGCONT) }()
		w.With("KUBE_CRED_TIMEOUT=300ms").MustFail(3, vaultKV("a"), "did not answer")
		if second := w.Start("kube-credd").Wait(); second.Code != 3 || !strings.Contains(second.Stderr, "already listens") {
			t.Errorf("a second daemon: exit %d: %s", second.Code, second.Stderr)
		}
		daemonMust(t, syscall.Kill(pid, syscall.SIGCONT))
		vaultWantCount(t, "the daemon's pid", w.Daemon().PID, pid)
	})

	t.Run("another uid's directory is left alone", func(t *testing.T) {
		w := as(t, jobUID)
		w.Unsetenv("XDG_RUNTIME_DIR")
		taken := w.Getenv("TMPDIR") + "/kube-cred-" + strconv.Itoa(jobUID)
		daemonMust(t, os.Mkdir(taken, 0o700))
		daemonMust(t, os.Chmod(taken, 0o777))
		w.MustFail(3, vaultKV("a"), "belongs to another user", "XDG_RUNTIME_DIR")
		if entries, err := os.ReadDir(taken); err != nil || len(entries) > 0 {
			t.Errorf("%d files were put there: %v", len(entries), err)
		}
	})

	t.Run("another uid at the personal socket is told nothing", func(t *testing.T) {
		w := as(t, jobUID)
		heard := daemonEavesdropper(t, w.file("agent.sock"))
		w.MustFail(3, vaultKV("a"), "another user listens")
		vaultWantCount(t, "bytes sent", len(heard()), 0)
	})

	t.Run("another uid at KUBE_CRED_SOCKET gets no environment", func(t *testing.T) {
		w, path := as(t, jobUID), testbed.SharedDir(t)+"/agent.sock"
		heard := daemonEavesdropper(t, path)
		w.With("KUBE_CRED_SOCKET="+path).MustFail(3, []string{"get", "prod"}, "protocol")
		if sent := heard(); !strings.Contains(sent, "prod") || strings.Contains(sent, "VAULT_") || strings.Contains(sent, w.Dir) {
			t.Errorf("the %d bytes sent are not the bare request", len(sent))
		}
	})

	t.Run("a personal daemon serves no other uid, whatever the modes", func(t *testing.T) {
		w, path := as(t, jobUID), testbed.SharedDir(t)+"/agent.sock"
		owner := as(t, os.Geteuid()).With("KUBE_CRED_SOCKET=" + path)
		owner.Start("kube-credd")
		vaultReads(t, owner, "a")
		daemonMust(t, os.Chmod(path, 0o666))
		for _, args := range [][]string{vaultKV("a"), {"status"}, {"daemon", "stop"}} {
			w.With("KUBE_CRED_SOCKET="+path).MustFail(5, args, "only its own user")
		}
	})
}

func TestDaemonEnds(t *testing.T) {
	t.Parallel()
	vault, as := daemonWorlds(t)

	t.Run("when idle, and its cache outlives it", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.With("KUBE_CRED_IDLE_TIMEOUT=soon").MustFail(2, vaultKV("a"), "KUBE_CRED_IDLE_TIMEOUT")
		w.Setenv("KUBE_CRED_IDLE_TIMEOUT", "200ms")
		vaultReads(t, w.User, "a")
		testbed.Eventually(t, "the socket to go", func() bool { _, err := os.Stat(w.file("agent.sock")); return err != nil })
		testbed.AwaitText(t, w.log, "why=idle")
		vaultReads(t, w.User, "a")
		vaultWantCount(t, "reads", w.reads("a"), 1)
	})

	t.Run("not while it holds a login that cannot be repeated", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.WriteFile("secret-id", daemonSingleUseSecretID(t, vault, "runner"))
		w.Setenv("KUBE_CRED_IDLE_TIMEOUT", "100ms")
		vaultReads(t, w.User, "a", "--auth", "approle", "--role-id", "runner", "--secret-id-file", "secret-id")
		time.Sleep(time.Second) // ten times what it would take
		pid := w.Daemon().PID
		if pid == 0 {
			t.Fatal("it has gone")
		}
		w.MustRun("kube-cred", "forget", "--all", "--logins")
		testbed.AwaitExit(t, pid)
	})

	t.Run("before stop returns", func(t *testing.T) {
		w := as(t, os.Geteuid())
		w.front.Set(testbed.Stalled) // a call under way keeps it for some seconds
		daemon := w.Start("kube-credd")
		w.MustRun("kube-cred", "daemon", "wait")
		caller := w.Start("kube-cred", vaultKV("a")...)
		w.awaitRequest(t)
		caller.Signal(syscall.SIGKILL)
		w.MustRun("kube-cred", "daemon", "stop")
		// It was alive for seconds after the request, and has nothing left to do but be reaped.
		if files, _ := filepath.Glob("/proc/" + strconv.Itoa(daemon.PID) + "/fd/*"); len(files) > 0 {
			t.Errorf("it still has %d files open", len(files))
		}
		vaultWantCount(t, "its exit status", daemon.Wait().Code, 0)
		w.MustFail(3, []string{"daemon", "status"})
		w.MustRun("kube-cred", "daemon", "stop")
	})
}

// daemonSingleUseSecretID makes an AppRole of this name and id that reads the secrets.
func daemonSingleUseSecretID(t *testing.T, vault *testbed.Vault, role string) string {
	t.Helper()
	vault.Write(t, "auth/approle/role/"+role, testbed.Fields{"token_policies": vault.Policy(t, "read", "secret/data/*"), "token_ttl": "1h", "secret_id_num_uses": 1})
	vault.Write(t, "auth/approle/role/"+role+"/role-id", testbed.Fields{"role_id": role})
	id, _ := vault.Write(t, "auth/approle/role/"+role+"/secret-id", nil).Data["secret_id"].(string)
	return id
}
