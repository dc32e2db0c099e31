//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// vaultPortWorld has a server whose credential is in Vault, and a token of the gateway for it.
func vaultPortWorld(t *testing.T, withHelper bool, pairs ...string) (w portWorld, token string) {
	t.Helper()
	vault, reader := sharedVault(t)
	w = newPortWorld(t)
	w.cluster("k.yaml", "served")
	vault.PutKV(t, t.Name(), testbed.Fields{"kubeconfig": w.ReadFile("k.yaml")})
	w.SetPairs(append([]string{"VAULT_ADDR=" + vault.Addr}, pairs...)...)
	w.WriteFile("~/.vault-token", vault.Token(t, reader))
	if withHelper {
		w.WriteFile("~/.vault", fmt.Sprintf("token_helper = %q", w.WriteFile("helper", "#!/bin/sh\ncat \"$HOME/.vault-token\"\n")))
	}
	token = w.token(w.User, w.storedTarget()...)
	w.want(w.User, token, http.StatusOK, "served")
	return w, token
}

func (w portWorld) storedTarget() []string {
	return vaultKV(w.t.Name(), "--kubeconfig-field", "kubeconfig")
}

func TestNoOutageKeepsADroppedCredentialInTheGateway(t *testing.T) {
	t.Parallel()
	const noDaemon = "KUBE_CRED_NO_DAEMON=1"
	for name, c := range map[string]struct {
		ofClient, ofCommand []string
		stopsDaemon         bool
	}{
		"the next daemon":          {stopsDaemon: true},
		"a gateway out of reach":   {ofCommand: []string{"KUBE_CRED_GATEWAY_DIR=" + t.TempDir()}}, // as that of `run` is
		"a client with no daemon":  {ofClient: []string{noDaemon}},
		"a command with no daemon": {ofCommand: []string{noDaemon}},
	} {
		for _, command := range []string{"forget", "logout"} {
			t.Run(strings.ReplaceAll(command+" and "+name, " ", "-"), func(t *testing.T) {
				t.Parallel()
				vault, _ := sharedVault(t)
				front := vault.NewFront(t)
				w, token := vaultPortWorld(t, false, append(c.ofClient, "VAULT_ADDR="+front.Addr, "VAULT_MAX_RETRIES=0")...)
				front.Set(testbed.Down)
				w.want(w.User, token, http.StatusOK, "served")
				w.With(c.ofCommand...).MustRun("kube-cred", append([]string{command}, w.storedTarget()...)...)
				if c.stopsDaemon {
					w.MustRun("kube-cred", "daemon", "stop")
				}
				w.wantRefusal(token)
			})
		}
	}
}

func TestTheGatewayStopsAtALogout(t *testing.T) {
	t.Parallel()
	w, token := vaultPortWorld(t, false)
	daemonMust(t, os.Remove(w.Path("~/.vault-token")))
	w.want(w.User, token, http.StatusServiceUnavailable, "no Vault token was found")
}

// wantRefusal lets the gateway give up on a frozen daemon at the first try.
func (w portWorld) wantRefusal(token string) {
	w.t.Helper()
	resp := w.open(w.User, token, "/version?timeout=1s")
	if resp.Body.Close(); resp.StatusCode != http.StatusServiceUnavailable {
		w.t.Errorf("after a logout the gateway answers %d", resp.StatusCode)
	}
}

func (w portWorld) freezeDaemon() {
	w.t.Helper()
	pid := w.Daemon().PID
	daemonMust(w.t, syscall.Kill(pid, syscall.SIGSTOP))
	w.t.Cleanup(func() { _ = syscall.Kill(pid, syscall.SIGCONT) })
}

func TestTheGatewayRidesOutAFrozenDaemonAsTheSameIdentityOnly(t *testing.T) {
	t.Parallel()
	for name, withHelper := range map[string]bool{"a token file": false, "a token helper": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, token := vaultPortWorld(t, withHelper)
			w.freezeDaemon()
			for range 15 { // more than could each wait within the token's life
				w.want(w.User, token, http.StatusOK, "served")
			}
			daemonMust(t, os.Remove(w.Path("~/.vault-token")))
			w.wantRefusal(token)
		})
	}
}

func TestAProviderKeepsItsClusterAcrossGateways(t *testing.T) {
	t.Parallel()
	w := newPortWorld(t)
	provider := w.With(`KUBERNETES_EXEC_INFO={"apiVersion":"client.authentication.k8s.io/v1"}`) // whose process is the test's
	w.cluster("k.yaml", "first")
	w.want(w.User, w.token(provider, "file", "--path", "k.yaml"), http.StatusOK, "first")
	w.MustRun("kube-cred", "gateway", "stop")
	w.cluster("k.yaml", "second")
	w.want(w.User, w.token(provider, "file", "--path", "k.yaml"), http.StatusServiceUnavailable, "has become another cluster")
	w.want(w.User, w.token(provider.With("PHASE=2"), "file", "--path", "k.yaml"), http.StatusOK, "second")
}

func TestASidecarStopsServingAnIdentityThatWasRemoved(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	keys := "[ci]\n" + w.keys("ci")
	w.credentials(keys)
	s := startSidecar(t, daemonWorld{User: w.User}, "  prod: {source: eks, cluster-name: c, region: eu-west-1, profile: ci}\n  each: {source: eks, cluster-name: c, region: eu-west-1, profile: ci, per-uid: true, role-arn: '"+w.aws.AddRole("job", fakeaws.Role{})+"'}\n")
	for _, name := range []string{"prod", "each"} {
		s.Credential("get", name)
	}
	w.credentials("[other]\n" + w.keys("other"))
	for _, name := range []string{"prod", "each"} {
		if result := s.Run("kube-cred", "get", name); result.Code == 0 || !strings.Contains(result.Stderr, "ci") {
			t.Errorf("%s: exit %d: %s", name, result.Code, result.Stderr)
		}
	}
	w.credentials(keys)
	s.Credential("get", "prod")
	if log := s.terminate(t); !strings.Contains(log, "a target has no identity") {
		t.Errorf("the log does not tell:\n%s", log)
	}
}

func TestASidecarFollowsItsTokenFileToAnotherIdentity(t *testing.T) {
	t.Parallel()
	vault, as := daemonWorlds(t)
	w := as(t, os.Geteuid())
	w.WriteFile("token", w.Getenv("VAULT_TOKEN"))
	s := startSidecar(t, w, "  a: {source: vault-kv, path: secret/a, token-file: token}\n")
	sidecarGets(t, s.User, "a")
	w.WriteFile("token", vault.Token(t, "default"))
	s.MustFail(5, []string{"get", "a"}, "policy")
	daemonMust(t, os.Remove(w.Path("token")))
	s.MustFail(4, []string{"get", "a"}, "--token-file")
}

func TestAHomeThatIsNotUTF8HasItsOwnProfile(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.Home += "/ren\xe9"
	w.SetPairs("HOME="+w.Home, "AWS_REGION=eu-west-1")
	w.config("[default]\nsource_profile = keys\nrole_arn = " + w.aws.AddRole("deployer", fakeaws.Role{}) + "\n[profile keys]\n" + w.keys("alice"))
	if arn := w.signer("c").ARN; !strings.Contains(arn, "deployer") {
		t.Errorf("signed as %s", arn)
	}
	w.WriteFile("~/k.yaml", testbed.Kubeconfig("https://a.example.com", "", testbed.Credential{Token: "t"}))
	w.MustFail(125, strings.Fields("run file --path ~/k.yaml -- true"), "not UTF-8")
	w.MustFail(2, []string{"kubeconfig", "--merge", "file", "--path", w.Path("~/k.yaml")}, "not UTF-8")
}
