//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// sidecar is a daemon under a uid of its own, whose world has its identity.
type sidecar struct {
	daemonWorld
	process *testbed.Process
	socket  string
}

// sidecarTarget defines a target that reads the secret of the same name.
func sidecarTarget(name string, uid int) string {
	return fmt.Sprintf("  %[1]s:\n    source: vault-kv\n    path: secret/%[1]s\n    allow-uids: [%d]\n", name, uid)
}

func newSidecar(t *testing.T, w daemonWorld, targets string) *sidecar {
	t.Helper()
	volume := testbed.SharedDir(t)
	w.Own(volume)
	s := &sidecar{daemonWorld: w, socket: volume + "/run/agent.sock"}
	s.Setenv("KUBE_CRED_SOCKET", s.socket)
	s.configure(targets)
	return s
}

func startSidecar(t *testing.T, w daemonWorld, targets string, flags ...string) *sidecar {
	t.Helper()
	s := newSidecar(t, w, targets)
	s.start(flags...)
	s.MustRun("kube-cred", "daemon", "wait")
	return s
}

func (s *sidecar) configure(targets string) { s.WriteFile("targets.yaml", "targets:\n"+targets) }

func (s *sidecar) start(flags ...string) {
	s.process = s.Start("kube-credd", append([]string{"--sidecar", "--config", "targets.yaml", "--socket", s.socket}, flags...)...)
}

// user returns somebody who has the socket and no identity.
func (s *sidecar) user(t *testing.T, uid int) *testbed.User {
	t.Helper()
	return testbed.NewUserWithUID(t, uid).With("KUBE_CRED_SOCKET=" + s.socket)
}

func (s *sidecar) terminate(t *testing.T) string {
	t.Helper()
	s.process.Signal(syscall.SIGTERM)
	result := s.process.Wait()
	if _, err := os.Stat(s.socket); result.Code != 0 || err == nil {
		t.Errorf("after SIGTERM: exit %d, socket gone: %t\n%s", result.Code, err != nil, result.Stderr)
	}
	return result.Stderr
}

func sidecarGets(t *testing.T, user *testbed.User, name string) {
	t.Helper()
	daemonWantToken(t, user.Run("kube-cred", "get", name), name)
}

type sidecarStatus struct {
	Credentials, Logins, Errors []struct{ ID, Target string }
}

func sidecarStatusOf(t *testing.T, user *testbed.User) (status sidecarStatus) {
	t.Helper()
	daemonMust(t, json.Unmarshal([]byte(user.MustRun("kube-cred", "status", "--json")), &status))
	return status
}

func TestSidecarPolicy(t *testing.T) {
	t.Parallel()
	vault, as := daemonWorlds(t)
	s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID)+sidecarTarget("b", strangerUID))
	job, stranger := s.user(t, jobUID), s.user(t, strangerUID)

	t.Run("a job needs only the plugin and the socket", func(t *testing.T) {
		alone := testbed.SharedDir(t)
		daemonMust(t, testbed.WriteProgram(alone+"/kube-cred", testbed.ReadFile(t, testbed.Bin(t)+"/kube-cred"), 0o755))
		sidecarGets(t, job.In(t).With("PATH="+alone), "a")
	})

	t.Run("the socket works on a read-only mount", func(t *testing.T) {
		mounted := testbed.SharedDir(t)
		faultsMount(t, mounted, "-o", "bind,ro", filepath.Dir(s.socket))
		sidecarGets(t, job.In(t).With("KUBE_CRED_SOCKET="+mounted+"/agent.sock"), "a")
	})

	t.Run("it serves named targets to their uids and its own", func(t *testing.T) {
		job := job.In(t)
		sidecarGets(t, stranger.In(t), "b")
		sidecarGets(t, s.In(t), "b")
		job.MustFail(5, []string{"get", "b"}, "uid 61001", "allow-uids")
		job.MustFail(5, []string{"kubeconfig", "b"})
		s.user(t, 0).MustFail(5, []string{"get", "a"}, "uid 0")
		for _, user := range []*testbed.User{job, s.In(t)} {
			user.MustFail(5, vaultKV("c"), "only named targets")
			user.MustFail(5, []string{"exec", "--", "true"}, "only named targets")
			user.MustFail(5, []string{"get", "a", "--path", "secret/c"}, "no added settings")
		}
		job.MustFail(2, []string{"get", "absent"}, "absent")
		job.MustFail(2, append([]string{"get", "a"}, slices.Repeat([]string{strings.Repeat("x", 100<<10)}, 6)...), "limit of 256 KiB")
		vaultWantCount(t, "reads of a secret that no target names", s.reads("c"), 0)
	})

	t.Run("a caller's environment, directory and config change nothing", func(t *testing.T) {
		elsewhere := vault.NewFront(t)
		for _, user := range []*testbed.User{job.In(t), s.In(t)} {
			config := user.WriteConfig("targets:\n  a: {source: vault-kv, path: secret/c}\n")
			user = user.With("VAULT_ADDR="+elsewhere.Addr, "VAULT_TOKEN=other", "HTTP_PROXY="+elsewhere.Addr, "KUBE_CRED_CONFIG="+config)
			user.Dir = user.Home
			user.MustRun("kube-cred", "forget", "a")
			daemonWantToken(t, user.Run("kube-cred", "get", "a", "--config", config), "a")
		}
		vaultWantCount(t, "requests to the caller's Vault", len(elsewhere.Requests()), 0)
	})

	t.Run("a job sees and forgets only its own", func(t *testing.T) {
		job, stranger := job.In(t), stranger.In(t)
		sidecarGets(t, job, "a")
		sidecarGets(t, stranger, "b")
		stranger.MustFail(2, []string{"get", "strangers-mistake"})
		seen, theirs := sidecarStatusOf(t, job), sidecarStatusOf(t, stranger).Credentials
		if len(seen.Credentials) != 1 || seen.Credentials[0].Target != "a" || len(seen.Logins) > 0 || strings.Contains(fmt.Sprint(seen.Errors), "strangers") {
			t.Errorf("the job sees %v", seen)
		}
		logins, reads := s.front.Count("auth/token/lookup-self"), s.reads("b")
		job.MustFail(5, []string{"forget", "b"})
		job.MustFail(7, []string{"forget", "--id", theirs[0].ID})
		job.MustFail(5, []string{"forget", "--all", "--logins"})
		job.MustRun("kube-cred", "forget", "--all")
		if all := sidecarStatusOf(t, s.In(t)); len(all.Credentials) != 1 || len(all.Logins) != 1 {
			t.Errorf("the sidecar is left with %v", all)
		}
		sidecarGets(t, job, "a")
		sidecarGets(t, stranger, "b")
		vaultWantCount(t, "logins", s.front.Count("auth/token/lookup-self"), logins)
		vaultWantCount(t, "reads of the stranger's secret", s.reads("b"), reads)
	})

	job.MustFail(5, []string{"daemon", "stop"}, "own user")
	vaultWantCount(t, "the sidecar's pid", job.Daemon().PID, s.process.PID)
	if files, _ := filepath.Glob(filepath.Dir(s.socket) + "/*"); len(files) != 2 {
		t.Errorf("beside the socket and its lock, the volume has %v", files)
	}
	s.MustRun("kube-cred", "daemon", "stop")
	vaultWantCount(t, "its exit status", s.process.Wait().Code, 0)
}

func TestSidecarLife(t *testing.T) {
	t.Parallel()
	vault, as := daemonWorlds(t)

	t.Run("a bad config stops it and names the line", func(t *testing.T) {
		for _, mistake := range []string{"    refresh: soon\n", "    colour: red\n", "\tmount: tabbed\n"} {
			s := newSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID)+sidecarTarget("b", jobUID)+mistake)
			s.start()
			if result := s.process.Wait(); result.Code != 2 || !strings.Contains(result.Stderr, "targets.yaml:10") {
				t.Errorf("%q: exit %d: %s", mistake, result.Code, result.Stderr)
			}
		}
	})

	t.Run("a bad edit keeps the old config, and a good one takes effect", func(t *testing.T) {
		s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
		job := s.user(t, jobUID)
		s.configure(sidecarTarget("b", jobUID) + "    colour: red\n")
		sidecarGets(t, job, "a")
		job.MustFail(2, []string{"get", "b"})
		if log := testbed.AwaitText(t, func() string { return s.process.Output().Stderr }, "targets.yaml:6"); strings.Count(log, "targets.yaml:6") != 1 {
			t.Errorf("the log does not say why, once:\n%s", log)
		}
		daemonMust(t, os.Remove(s.Path("targets.yaml")))
		sidecarGets(t, job, "a")
		s.configure(sidecarTarget("a", strangerUID) + sidecarTarget("b", jobUID))
		sidecarGets(t, job, "b")
		job.MustFail(5, []string{"get", "a"}, "allow-uids")
	})

	t.Run("a spent secret's file may go", func(t *testing.T) {
		const auth = "    auth: approle\n    role-id: pod\n    secret-id-file: secret-id\n"
		w := as(t, sidecarUID)
		secretID := w.WriteFile("secret-id", daemonSingleUseSecretID(t, vault, "pod"))
		s := startSidecar(t, w, sidecarTarget("a", jobUID)+auth+sidecarTarget("b", jobUID)+auth)
		job := s.user(t, jobUID)
		sidecarGets(t, job, "a")
		daemonMust(t, os.Remove(secretID))
		sidecarGets(t, job, "b")
		s.configure(sidecarTarget("c", jobUID) + sidecarTarget("a", strangerUID) + auth)
		sidecarGets(t, s.user(t, strangerUID), "a")
		job.MustFail(5, []string{"get", "a"}, "allow-uids")
	})

	t.Run("an early job and the probe wait for it, and start nothing", func(t *testing.T) {
		s := newSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
		job := s.user(t, jobUID)
		job.With("KUBE_CRED_TIMEOUT=100ms").MustFail(3, []string{"daemon", "wait"})
		early, probe := job.Start("kube-cred", "get", "a"), s.Start("kube-credd", "daemon", "wait")
		job.With("KUBE_CRED_TIMEOUT=500ms").MustFail(3, []string{"get", "a"}, "no daemon answers")
		if !early.Running() || !probe.Running() {
			t.Error("the job or the probe did not wait")
		}
		s.start()
		daemonWantToken(t, early.Wait(), "a")
		vaultWantCount(t, "the probe's exit status", probe.Wait().Code, 0)
		s.terminate(t)
	})

	t.Run("a job outlasts its crash, and the removal of its socket", func(t *testing.T) {
		s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
		job := s.user(t, jobUID)
		s.KillDaemon()
		waiting := job.Start("kube-cred", "get", "a")
		s.start()
		daemonWantToken(t, waiting.Wait(), "a")
		daemonMust(t, os.RemoveAll(filepath.Dir(s.socket)))
		sidecarGets(t, job, "a")
		vaultWantCount(t, "reads", s.reads("a"), 1)
	})
}

func TestSidecarAuditLog(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)

	t.Run("each request has its line", func(t *testing.T) {
		began := time.Now()
		s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID)+sidecarTarget("gone", jobUID), "--audit-log", "audit.log")
		type line struct {
			Time                time.Time
			UID, PID            int
			Op, Target, Outcome string
		}
		wanted := []line{
			{UID: jobUID, Op: "get", Target: "a", Outcome: "ok"},
			{UID: strangerUID, Op: "get", Target: "a", Outcome: "refused"},
			{UID: jobUID, Op: "get", Target: "gone", Outcome: "not-found"},
			{UID: jobUID, Op: "get", Target: "new\nline\"", Outcome: "bad-request"},
		}
		for i, want := range wanted {
			caller := s.user(t, want.UID).Start("kube-cred", "get", want.Target)
			wanted[i].PID = caller.PID
			caller.Wait()
		}
		log := s.ReadFile("audit.log")
		var got []line
		for text := range strings.Lines(log) {
			var l line
			daemonMust(t, json.Unmarshal([]byte(text), &l))
			if l.Time.Before(began) || l.Time.After(time.Now()) {
				t.Errorf("a line's time is %s", l.Time)
			}
			if l.Time = (time.Time{}); l.Op != "ping" {
				got = append(got, l)
			}
		}
		if !slices.Equal(got, wanted) {
			t.Errorf("got  %v\nwant %v", got, wanted)
		}
		if log += s.terminate(t); strings.Contains(log, "token-a") || strings.Contains(log, s.Getenv("VAULT_TOKEN")) {
			t.Error("a log holds a secret")
		}
	})

	t.Run("a reader that has left costs no request", func(t *testing.T) {
		s := newSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
		reader, writer, err := os.Pipe()
		daemonMust(t, err)
		reader.Close()
		defer writer.Close()
		cmd := s.Command("kube-credd", "--sidecar", "--config", "targets.yaml", "--audit-log", "-")
		cmd.Stdout, cmd.Stderr = writer, writer
		daemonMust(t, cmd.Start())
		sidecarGets(t, s.user(t, jobUID), "a")
		_ = cmd.Process.Signal(syscall.SIGTERM)
		daemonMust(t, cmd.Wait())
	})
}

func TestSidecarRevokesOnExit(t *testing.T) {
	t.Parallel()
	vault := testbed.StartVault(t, testbed.VaultOptions{})
	cluster := testbed.SharedCluster(t)
	vault.ConnectCluster(t, cluster)
	vault.EnableAuth(t, "approle", "approle")
	policy := vault.Policy(t, "update", "kubernetes/creds/*", "sys/leases/revoke/kubernetes/creds/*")
	vault.Write(t, "auth/approle/role/pod", testbed.Fields{"token_policies": policy, "token_ttl": "1h", "bind_secret_id": true})
	vault.Write(t, "auth/approle/role/pod/role-id", testbed.Fields{"role_id": "pod"})
	secretID, _ := vault.Write(t, "auth/approle/role/pod/secret-id", nil).Data["secret_id"].(string)
	lives := func(token string) bool { _, err := vault.Client.Auth().Token().Lookup(token); return err == nil }

	withAppRole := func(t *testing.T, role, settings string) *sidecar {
		t.Helper()
		vault.KubernetesRole(t, cluster, role)
		front := vault.NewFront(t)
		w := daemonWorld{testbed.NewUserWithUID(t, sidecarUID).With("VAULT_ADDR=" + front.Addr), front}
		w.WriteFile("secret-id", secretID)
		return newSidecar(t, w, fmt.Sprintf("  prod: {source: vault-kubernetes, role: %s, auth: approle, role-id: pod, secret-id-file: secret-id, allow-uids: 61001-61002%s}\n", role, settings))
	}

	t.Run("with its logs stalled", func(t *testing.T) {
		s := withAppRole(t, "stalled", "")
		terminate := s.startStalled(t, "--revoke-on-exit")
		s.user(t, jobUID).Credential("get", "prod")
		vaultWantCount(t, "leases", vault.Leases(t, "kubernetes/creds/stalled"), 1)
		terminate()
		testbed.Eventually(t, "the lease to end", func() bool { return vault.Leases(t, "kubernetes/creds/stalled") == 0 })
	})

	t.Run("each uid's lease, which the audit log names", func(t *testing.T) {
		s := withAppRole(t, "each", ", per-uid: true")
		s.start("--revoke-on-exit", "--audit-log", "audit.log")
		sidecarJoinsLogs(t, vault, cluster, s, "each")
		s.terminate(t)
		testbed.Eventually(t, "the leases to end", func() bool { return vault.Leases(t, "kubernetes/creds/each") == 0 })
	})

	for role, tc := range map[string]struct {
		settings   string
		flags      []string
		leasesLeft int
		loginLives bool
	}{
		"own-login":    {settings: ", auth: approle, role-id: pod, secret-id-file: secret-id", flags: []string{"--revoke-on-exit"}},
		"given-token":  {flags: []string{"--revoke-on-exit"}, loginLives: true},
		"without-flag": {settings: ", auth: approle, role-id: pod, secret-id-file: secret-id", leasesLeft: 2, loginLives: true},
	} {
		t.Run(role, func(t *testing.T) {
			vault.KubernetesRole(t, cluster, role)
			front, given := vault.NewFront(t), vault.Token(t, policy)
			w := daemonWorld{testbed.NewUserWithUID(t, sidecarUID).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+given), front}
			w.WriteFile("secret-id", secretID)
			s := startSidecar(t, w, fmt.Sprintf("  prod: {source: vault-kubernetes, role: %s, allow-uids: [%d]%s}\n", role, jobUID, tc.settings), tc.flags...)
			job := s.user(t, jobUID)
			job.Credential("get", "prod")
			job.MustRun("kube-cred", "forget", "prod") // a forgotten lease is still to be revoked
			credential := job.Credential("get", "prod")
			requests := front.Requests()
			login := requests[len(requests)-1].Header.Get("X-Vault-Token")
			vaultWantCount(t, "leases", vault.Leases(t, "kubernetes/creds/"+role), 2)

			if log := s.terminate(t); strings.Contains(log, "could not revoke") {
				t.Error(log)
			}
			testbed.Eventually(t, "the leases to end", func() bool { return vault.Leases(t, "kubernetes/creds/"+role) == tc.leasesLeft })
			if lives(login) != tc.loginLives || !lives(given) {
				t.Errorf("the login lives: %t; the given token lives: %t", lives(login), lives(given))
			}
			// docs/reference/security.md warns of this.
			if status, _ := cluster.Request(t, credential, http.MethodGet, "/api", ""); status != http.StatusOK {
				t.Errorf("a standing account's token got %d", status)
			}
		})
	}
}
