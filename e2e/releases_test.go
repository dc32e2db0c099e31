//go:build unix

package e2e

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	vaultapi "github.com/hashicorp/vault/api"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

// buildRelease returns a directory with both programs, as a release of that version has them.
func buildRelease(t *testing.T, version string) string {
	t.Helper()
	dir := testbed.SharedDir(t)
	build := exec.Command("go", "build", "-ldflags", "-s -w -X github.com/kube-cred/kube-cred/internal/version.release="+version, "-o", dir, "./cmd/...")
	build.Dir = testbed.Root()
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return dir
}

// withCopy returns the user in a shell that has only its own copy of a release.
func withCopy(t *testing.T, u *testbed.User, release string) (shell *testbed.User, remove func()) {
	t.Helper()
	dir := testbed.SharedDir(t)
	for _, name := range []string{"/kube-cred", "/kube-credd"} {
		daemonMust(t, os.Link(release+name, dir+name))
	}
	return u.With("PATH=" + dir), func() { daemonMust(t, os.RemoveAll(dir)) }
}

func wantDaemon(t *testing.T, u *testbed.User, version string) (pid int) {
	t.Helper()
	info := deployDecode[api.Info](t, u.MustRun("kube-cred", "daemon", "status", "--json"))
	if info.Version != version {
		t.Errorf("the daemon is %s, want %s", info.Version, version)
	}
	return info.PID
}

func wantGateway(t *testing.T, u *testbed.User, version string) {
	t.Helper()
	if got := deployDecode[[]api.GatewayInfo](t, u.MustRun("kube-cred", "gateway", "status", "--json"))[0].Version; got != version {
		t.Errorf("the gateway is %s, want %s", got, version)
	}
}

func TestSeveralReleasesOnOneMachine(t *testing.T) {
	t.Parallel()
	vault, as := daemonWorlds(t)
	vault.EnableAuth(t, "releases", "approle")
	const older, newer = "1.9.0", "1.10.0"
	olderRelease, newerRelease := buildRelease(t, older), buildRelease(t, newer)
	world := func(t *testing.T) (w daemonWorld, old, fresh *testbed.User, removeOld func()) {
		t.Helper()
		w = as(t, os.Geteuid())
		old, removeOld = withCopy(t, w.User, olderRelease)
		fresh, _ = withCopy(t, w.User, newerRelease)
		return w, old, fresh, removeOld
	}
	// Unwrapping works once, and what it gives never goes to disk.
	memoryLogin := func(t *testing.T, w daemonWorld) []string {
		t.Helper()
		role := "auth/releases/role/" + strings.ToLower(rand.Text())
		vault.Write(t, role, testbed.Fields{"token_policies": vault.Policy(t, "read", "secret/data/*"), "token_ttl": "1h"})
		wrapping := vault.Client.WithRequestCallbacks(func(r *vaultapi.Request) { r.WrapTTL = "5m" })
		wrapped, err := wrapping.Logical().Write(role+"/secret-id", nil)
		daemonMust(t, err)
		return []string{"--auth", "approle", "--auth-mount", "releases", "--role-id", fmt.Sprint(vault.Read(t, role+"/role-id").Data["role_id"]),
			"--secret-id-wrapped", "--secret-id-file", w.WriteFile("wrapped", wrapped.WrapInfo.Token)}
	}

	t.Run("a newer one takes over once, and no call fails", func(t *testing.T) {
		w, old, fresh, _ := world(t)
		vaultReads(t, old, "a")
		first := wantDaemon(t, fresh, older)
		w.front.Set(testbed.Stalled)
		before := len(w.front.Requests())
		underWay := old.Start("kube-cred", vaultKV("b")...)
		testbed.Eventually(t, "the fetch to begin", func() bool { return len(w.front.Requests()) > before })
		var callers sync.WaitGroup
		for _, u := range []*testbed.User{old, fresh, old, fresh, w.User} {
			callers.Go(func() {
				for range 10 {
					daemonWantToken(t, u.Run("kube-cred", vaultKV("a")...), "a")
				}
			})
		}
		callers.Wait()
		second := wantDaemon(t, old, newer)
		w.front.Set(testbed.Up)
		daemonWantToken(t, underWay.Wait(), "b")
		testbed.AwaitExit(t, first)
		vaultReads(t, old, "a")
		vaultWantCount(t, "the daemon's pid", wantDaemon(t, old, newer), second)
		vaultWantCount(t, "reads", w.reads("a"), 1)
	})

	t.Run("two modules with their own providers run at once", func(t *testing.T) {
		providersOfTwoReleases(t, older, olderRelease, newer, newerRelease)
	})

	t.Run("a newer plugin beside an older daemon causes no restart", func(t *testing.T) {
		_, old, mixed, _ := world(t)
		beside := mixed.Getenv("PATH") + "/kube-credd"
		daemonMust(t, errors.Join(os.Remove(beside), os.Link(olderRelease+"/kube-credd", beside)))
		vaultReads(t, old, "a")
		pid := wantDaemon(t, old, older)
		vaultReads(t, mixed, "a")
		mixed.MustFail(2, vaultKV("a", "--of-the-future"), "no newer kube-credd")
		vaultWantCount(t, "the daemon's pid", wantDaemon(t, old, older), pid)
	})

	t.Run("a login in memory keeps its daemon, even without its copy", func(t *testing.T) {
		w, old, fresh, removeOld := world(t)
		login := memoryLogin(t, w)
		vaultReads(t, old, "a", login...)
		pid := wantDaemon(t, old, older)
		removeOld()
		vaultReads(t, fresh, "b", login...)
		fresh.MustFail(2, vaultKV("a", "--of-the-future"), "older kube-credd "+older, "only in memory", "kube-cred daemon stop")
		w.MustRun("kube-cred", "install", old.Getenv("PATH")) // as `terraform init` does next
		vaultReads(t, old, "a", login...)
		vaultWantCount(t, "the daemon's pid", wantDaemon(t, fresh, older), pid)
		fresh.MustRun("kube-cred", "forget", "--all", "--logins")
		vaultReads(t, fresh, "a")
		wantDaemon(t, fresh, newer)
	})

	t.Run("one that was started by hand stays", func(t *testing.T) {
		for _, flags := range [][]string{nil, {"--sidecar", "--config", "targets.yaml"}} {
			w, old, fresh, _ := world(t)
			socket := w.RuntimeDir + "/own.sock"
			fresh.SetPairs("KUBE_CRED_SOCKET="+socket, "KUBE_CRED_CONFIG="+w.WriteFile("targets.yaml", "targets:\n"+sidecarTarget("a", jobUID)))
			old.Start("kube-credd", append(flags, "--socket", socket)...)
			sidecarGets(t, fresh, "a")
			wantDaemon(t, fresh, older)
			fresh.MustFail(2, []string{"get", "unknown"}, "not started by a call")
		}
	})

	t.Run("a gateway gives way only while idle, and outlives its copy", func(t *testing.T) {
		base, old, fresh, removeOld := world(t)
		w := portWorld{base.User, t, strconv.Itoa(testbed.FreePort(t))}
		w.cluster("k.yaml", "served")
		target := []string{"file", "--path", "k.yaml", "--gateway-port", w.port}
		provider := old.With(`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1"}`).
			Start("/bin/sh", append([]string{"-c", `kube-cred "$@"; exec /bin/sleep 600`, "sh"}, target...)...)
		testbed.Eventually(t, "the provider's token", func() bool { return strings.HasSuffix(provider.Output().Stdout, "\n") })
		removeOld()
		w.KillDaemon()
		w.want(w.User, w.token(fresh, target[:3]...), http.StatusOK, "served")
		fresh.MustFail(2, append(target, "--of-the-future"), "another run uses this gateway")
		wantGateway(t, fresh, older)

		provider.Signal(syscall.SIGKILL)
		provider.Wait()
		w.want(w.User, w.token(fresh, target[:3]...), http.StatusOK, "served")
		wantGateway(t, fresh, newer)
		wantDaemon(t, fresh, newer)
	})
}
