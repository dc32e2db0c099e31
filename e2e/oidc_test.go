//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
	"github.com/kube-cred/kube-cred/internal/testbed/openid"
)

// oidcWorld is a person with a browser, and their provider.
type oidcWorld struct {
	*testbed.User
	t        *testing.T
	provider *openid.Provider
	target   []string
}

// withBrowser gives the user one that trusts the CA and follows every redirect.
func withBrowser(u *testbed.User, caFile string) *testbed.User {
	return u.With("BROWSER=" + u.WriteFile("~/browser", fmt.Sprintf("#!/bin/sh\nexec curl -sL --cacert %q \"$1\"\n", caFile)))
}

func newOIDCWorld(t *testing.T, life time.Duration, env ...string) oidcWorld {
	t.Helper()
	provider := openid.Start(t, life)
	return oidcWorld{withBrowser(testbed.NewUser(t), provider.CAFile).With(env...), t, provider, []string{
		"oidc", "--issuer", provider.Issuer, "--issuer-ca", provider.CAFile, "--client-id", openid.PublicClient, "--redirect-url", "http://localhost:0",
	}}
}

// signIn returns what `login` showed.
func signIn(t *testing.T, u *testbed.User, target ...string) string {
	t.Helper()
	login := u.OnTerminal("kube-cred", append([]string{"login"}, target...)...)
	if login.Wait() != 0 {
		t.Fatalf("login failed:\n%s", login.Screen())
	}
	return login.Screen()
}

func (w oidcWorld) signIn(more ...string) string {
	return signIn(w.t, w.User, slices.Concat(w.target, more)...)
}

func (w oidcWorld) startCluster() *testbed.Cluster {
	return testbed.StartCluster(w.t, testbed.ClusterOptions{Flags: []string{
		"--oidc-issuer-url", w.provider.Issuer, "--oidc-client-id", openid.PublicClient, "--oidc-ca-file", w.provider.CAFile, "--oidc-username-prefix", "-",
	}})
}

func (w oidcWorld) wantOneSignIn() {
	w.t.Helper()
	if counts := w.provider.Counts(); counts.SignIns != 1 || counts.Reuses != 0 {
		w.t.Errorf("the provider saw %+v, want one login and no reuse", counts)
	}
}

func (w oidcWorld) savedLogins() []string {
	files, _ := filepath.Glob(w.Path("~/.local/state/kube-cred/logins/*.json"))
	return files
}

func TestFiftyCallersAndTenRotationsNeedOneSignIn(t *testing.T) {
	t.Parallel()
	const life = 6 * time.Second
	w := newOIDCWorld(t, life, testbed.StartKeyring(t).Env)
	cluster := w.startCluster()
	w.MustFail(4, w.target, "kube-cred login oidc")
	w.signIn()
	isAdmitted := func() bool { return cluster.WhoIs(t, w.Credential(w.target...)).Username == openid.Person }
	testbed.Eventually(t, "the cluster to load the provider's keys", isAdmitted)

	for rotation := range 10 {
		// So that the kill falls between two refreshes: a forget lets none start,
		// and the call after it waits for one that is under way.
		w.MustRun("kube-cred", "forget", "--all")
		w.Credential(w.target...)
		w.MustRun("kube-cred", "forget", "--all")
		w.KillDaemon()
		if rotation%2 == 0 { // as after a reboot
			fakecloud.Check(t, os.RemoveAll(w.RuntimeDir+"/kube-cred"))
		}
		time.Sleep(2 * time.Second)
		before := w.provider.Counts().Rotations
		var callers sync.WaitGroup
		for range 50 {
			callers.Go(func() {
				if result := w.Run("kube-cred", w.target...); result.Code != 0 {
					t.Errorf("rotation %d: exit %d: %s", rotation, result.Code, result.Stderr)
				}
			})
		}
		callers.Wait()
		if w.provider.Counts().Rotations == before {
			t.Fatalf("rotation %d: the provider saw %+v", rotation, w.provider.Counts())
		}
		testbed.Eventually(t, "the cluster to see the person", isAdmitted) // a token may be served with a second left
	}
	w.wantOneSignIn()
	for _, token := range w.provider.RefreshTokens() {
		if files := w.FilesHolding(token); len(files) > 0 {
			t.Errorf("a refresh token is in %q", files)
		}
	}
}

func TestASavedLoginOutlastsAStopAndNotAForget(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, 4*time.Second, testbed.StartKeyring(t).Env)
	if shown := w.signIn(); strings.Contains(shown, "memory") {
		t.Errorf("login said:\n%s", shown)
	}
	w.MustRun("kube-cred", "daemon", "stop")
	w.Credential(w.target...)
	w.MustRun("kube-cred", "daemon", "stop")
	w.With("KUBE_CRED_NO_DAEMON=1").Credential(w.target...)
	w.With("KUBE_CRED_KEYRING=0").MustFail(4, w.target)
	w.Credential(w.target...)
	w.wantOneSignIn()

	w.MustRun("kube-cred", "daemon", "stop")
	w.MustRun("kube-cred", "forget", "--all", "--logins")
	if w.MustFail(4, w.target, "kube-cred login"); len(w.savedLogins()) > 0 {
		t.Error("the login is still on disk")
	}
}

func TestASignalDuringARenewalKeepsTheLogin(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, 4*time.Second, testbed.StartKeyring(t).Env)
	w.signIn()
	w.MustRun("kube-cred", "daemon", "stop")
	renewing, signalled := make(chan struct{}), make(chan struct{})
	w.provider.Intercept(fakecloud.Interception(func(http.ResponseWriter, *http.Request) bool {
		close(renewing)
		<-signalled
		return false
	}).Times(1).Under("/token"))
	call := w.With("KUBE_CRED_NO_DAEMON=1").Start("kube-cred", w.target...)
	<-renewing
	call.Signal(syscall.SIGTERM)
	close(signalled)
	call.Wait()
	w.Credential(w.target...)
	w.wantOneSignIn()
}

func TestWithNoDaemonARenewalThatCannotBeSavedIsNotLostInSilence(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, 4*time.Second, testbed.StartKeyring(t).Env)
	w.signIn()
	w.MustRun("kube-cred", "daemon", "stop")
	withRoom := func(blocks string) string {
		call := w.With("KUBE_CRED_NO_DAEMON=1").OnTerminal("sh", append([]string{"-c", "ulimit -f " + blocks + `; exec kube-cred "$@" >/dev/null`, "sh"}, w.target...)...)
		if call.Wait() != 0 {
			t.Fatalf("the call failed:\n%s", call.Screen())
		}
		return call.Screen()
	}
	if shown := withRoom("unlimited"); strings.Contains(shown, "saved") {
		t.Errorf("with room, it said:\n%s", shown)
	}
	wantSaid(t, withRoom("0"), "the latest login of oidc.* cannot be saved", "file too large", "log in again")
}

func TestASavedLoginThatCannotBeOpenedNamesTheKeyring(t *testing.T) {
	t.Parallel()
	keyring := testbed.StartKeyring(t)
	w := newOIDCWorld(t, time.Hour, keyring.Env)
	w.signIn()
	w.MustRun("kube-cred", "daemon", "stop")
	keyring.Lock()
	w.MustFail(4, w.target, "the saved login cannot be opened: the keyring is locked", "unlock it", "kube-cred login oidc")
	w.With("DBUS_SESSION_BUS_ADDRESS=").MustFail(4, w.target, "no keyring is in use", "a session that has your keyring")
	w.MustFail(4, append(w.target, "--session", "never logged in"), "you are not logged in")
	if len(w.savedLogins()) != 1 {
		t.Error("the login has left the disk")
	}
}

func TestWithNoUsableKeyringALoginStaysInMemory(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*testbed.Keyring) string{
		"none":       func(*testbed.Keyring) string { return "DBUS_SESSION_BUS_ADDRESS=" },
		"turned off": func(*testbed.Keyring) string { return "KUBE_CRED_KEYRING=0" },
		"locked":     func(k *testbed.Keyring) string { k.Lock(); return k.Env },
		"frozen":     func(k *testbed.Keyring) string { k.Freeze(); return k.Env },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			keyring := testbed.StartKeyring(t)
			w := newOIDCWorld(t, 6*time.Second, keyring.Env, spoil(keyring))
			if shown := w.signIn(); !strings.Contains(shown, "memory") {
				t.Errorf("login said:\n%s", shown)
			}
			testbed.Eventually(t, "two renewals", func() bool {
				w.Credential(w.target...)
				return w.provider.Counts().Rotations >= 2
			})
			if text, asJSON := w.MustRun("kube-cred", "status"), w.MustRun("kube-cred", "status", "--json"); !strings.Contains(text, "cannot be saved") || !strings.Contains(asJSON, `"unsaved"`) {
				t.Errorf("status said:\n%s\n%s", text, asJSON)
			}
			w.KillDaemon()
			if w.MustFail(4, w.target, "kube-cred login"); len(w.savedLogins()) > 0 {
				t.Error("the login is on disk")
			}
			w.wantOneSignIn()
		})
	}
}

func TestOnlyTheProviderEndsALogin(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, 4*time.Second)
	w.signIn()
	for _, status := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusBadGateway} {
		w.provider.Intercept(fakecloud.Page(status).Under("/token"))
		testbed.Eventually(t, "the token to expire", func() bool { return w.Run("kube-cred", w.target...).Code != 0 })
		w.MustFail(6, w.target)
		w.provider.Intercept(nil)
		testbed.Eventually(t, "a renewal", func() bool { return w.Run("kube-cred", w.target...).Code == 0 })
	}
	w.wantOneSignIn()
	w.provider.Revoke()
	testbed.Eventually(t, "the login to end", func() bool { return w.Run("kube-cred", w.target...).Code == 4 })
	w.signIn()
	w.Credential(w.target...)
}

func TestOIDCGrants(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, time.Hour)
	provider := w.target[:5]
	w.WriteFile("secret", "\ufeff"+openid.ClientSecret+" \r\n\r\n")
	device := slices.Concat(provider, []string{"--client-id", openid.SecretClient, "--client-secret-file", "secret", "--grant", "device"})
	signIn(t, w.User, device...)
	if left := time.Until(w.Credential(device...).Expires); left < 58*time.Minute || left > time.Hour-time.Minute {
		t.Errorf("%s left, want the ID token's hour less the margin", left)
	}
	w.MustFail(4, append(device, "--session", "second"), "kube-cred login")

	service := slices.Concat(provider, []string{"--client-id", openid.Service, "--client-secret-file", "secret", "--grant", "client-credentials", "--access-token"})
	if said := w.MustFail(4, service, "invalid_client"); strings.Contains(said, openid.ClientSecret) {
		t.Error("the error quotes the secret")
	}
	w.WriteFile("secret", openid.ServiceSecret)
	if first := w.Credential(service...); first.Token == "" || first != w.Credential(service...) {
		t.Error("the client's token is not cached")
	}
	w.MustFail(6, slices.Replace(slices.Clone(service), 3, 5, "--session", "untrusted"), "--issuer-ca")
	w.MustFail(2, slices.Replace(slices.Clone(service), 2, 3, w.provider.Issuer+"/"), "calls itself")
	w.MustFail(2, slices.Replace(slices.Clone(service), 2, 3, w.provider.Issuer+"/.well-known/openid-configuration"), "leave out /.well-known")
}

func TestASignInPageCanBeLeftUnopened(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, time.Hour)
	login := w.OnTerminal("kube-cred", slices.Concat([]string{"login"}, w.target, []string{"--skip-open-browser"})...)
	login.Expect("over SSH")
	page := regexp.MustCompile(`to log in, visit (https://\S+)`).FindStringSubmatch(login.Screen())
	if page == nil || w.provider.Counts().SignIns != 0 {
		t.Fatalf("the provider saw %+v, and login said:\n%s", w.provider.Counts(), login.Screen())
	}
	if w.MustRun(w.Getenv("BROWSER"), page[1]); login.Wait() != 0 {
		t.Fatalf("login failed:\n%s", login.Screen())
	}
	w.Credential(w.target...)
	w.wantOneSignIn()
}

func TestALoginWithItsBrowserOnAnotherMachine(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, time.Hour)
	login := w.With("BROWSER=", "SSH_CONNECTION=1").OnTerminal("kube-cred", append([]string{"login"}, w.target...)...)
	login.Expect("paste that address")
	address := regexp.MustCompile(`https://\S+`).FindString(login.Screen())
	for strings.HasPrefix(address, w.provider.Issuer) {
		address = w.MustRun("curl", "-s", "-o", os.DevNull, "-w", "%{redirect_url}", "--cacert", w.provider.CAFile, address)
	}
	if login.Type(address + "\n"); login.Wait() != 0 {
		t.Fatalf("login failed:\n%s", login.Screen())
	}
	w.Credential(w.target...)
}

func TestUndoRestoresAUserThatAnEarlierReleaseAdopted(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	u.WriteFile("~/.kube/config", `apiVersion: v1
kind: Config
users:
- name: docker
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kubelogin
      args: [get-token, "--oidc-issuer-url=https://id.example.com", --oidc-client-id=k, "--listen-address=0.0.0.0:8000"]
`)
	u.MustRun("kube-cred", "adopt")
	adopted := u.ReadFile("~/.kube/config")
	earlier := regexp.MustCompile(`(,|\n *-) ["']?--listen-address=0.0.0.0:8000["']?`).ReplaceAllString(adopted, "")
	if earlier == adopted {
		t.Fatalf("the listen address is not carried over:\n%s", adopted)
	}
	u.WriteFile("~/.kube/config", earlier)
	if said := u.MustRun("kube-cred", "adopt", "--undo"); !strings.Contains(u.ReadFile("~/.kube/config"), "command: kubelogin") {
		t.Errorf("undo said:\n%s", said)
	}
}

func TestAPlatformsOwnJWTIsServedUntilItExpires(t *testing.T) {
	t.Parallel()
	github, expired := fakegithub.Start(t, fakegithub.Options{Audience: "kube"}), fakegithub.Start(t, fakegithub.Options{Lifetime: -time.Minute})
	u := testbed.NewUser(t).With(github.Env()...)
	for range 2 {
		if claims, err := github.Verify(u.Credential("oidc", "--jwt-github", "kube").Token); err != nil || claims.Audience != "kube" || github.Requests() != 1 {
			t.Errorf("%+v, %v, after %d requests", claims, err, github.Requests())
		}
	}
	for range 2 { // a new one shows at once
		jwt := github.Mint("kube")
		u.WriteFile("jwt", "\ufeff"+jwt+"\r\n")
		for _, got := range []testbed.Credential{u.Credential("oidc", "--jwt-file", "jwt"), u.With("JWT="+jwt).Credential("oidc", "--jwt-env", "JWT")} {
			if got.Token != jwt || time.Until(got.Expires) > 5*time.Minute {
				t.Errorf("it is another JWT, or outlasts its own expiry: %s", got.Expires)
			}
		}
	}
	u.With("JWT="+expired.Mint("kube")).MustFail(4, []string{"oidc", "--jwt-env", "JWT"}, "expired at")
	u.With("JWT=text").MustFail(4, []string{"oidc", "--jwt-env", "JWT"}, "not a JWT")

	jwt := github.Mint("kube")
	said := u.MustFail(2, []string{"oidc", "--jwt-env", jwt}, "not its value") + u.MustFail(2, []string{"oidc", "--jwt-github", jwt}, "not a JWT")
	if strings.Contains(said+u.MustRun("kube-cred", "status", "--json"), jwt) {
		t.Error("a JWT that was given as an argument is shown")
	}
}

func TestKubectlSignsInAfterOIDCUsersAreAdopted(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, time.Hour)
	cluster := w.startCluster()
	original := fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: plugin
clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}]
contexts: [{name: plugin, context: {cluster: c, user: plugin}}]
users:
- name: plugin
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kubectl
      args: [oidc-login, get-token, "--oidc-issuer-url=%s", --oidc-client-id=kubernetes, --certificate-authority, %q, --grant-type=device-code]
- name: old
  user:
    auth-provider: {name: oidc, config: {idp-issuer-url: "%[3]s", client-id: confidential, client-secret: %[5]q, refresh-token: hunter2}}
- name: password
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: kubelogin
      args: [get-token, "--oidc-issuer-url=%[3]s", --oidc-client-id=kubernetes, --password=hunter2]
`, cluster.Server, cluster.CAFile, w.provider.Issuer, w.provider.CAFile, openid.ClientSecret)
	w.WriteFile("~/.kube/config", original)
	w.WriteFile("original", original)
	said := w.MustRun("kube-cred", "adopt")
	if !strings.Contains(said, "changed 2 users") || !strings.Contains(said, `left user password alone: it has --password`) ||
		!strings.Contains(said, "one new login") || strings.Contains(said, openid.ClientSecret) || strings.Contains(said, "hunter2") {
		t.Errorf("adopt said:\n%s", said)
	}
	if files := w.FilesHolding(openid.ClientSecret); slices.Contains(files, w.Path("~/.kube/config")) || !slices.ContainsFunc(files, func(f string) bool { return strings.Contains(f, "/secrets/") }) {
		t.Errorf("the client's secret is in %q", files)
	}
	w.signIn("--grant", "device", "--scopes", "openid")
	testbed.Eventually(t, "kubectl to be the person", func() bool {
		return w.Run(testbed.Tool(t, "main", "kubectl"), "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").Stdout == openid.Person
	})
	if w.MustRun("kube-cred", "adopt", "--undo"); !reflect.DeepEqual(asKubectl(t, w.User, "~/.kube/config"), asKubectl(t, w.User, "original")) {
		t.Error("undo did not restore the users")
	}
	w.verifyAuthProvider(cluster)
}

func TestATargetNamedLikeANewSourceKeepsWorking(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	path := u.WriteFile("kubeconfig", testbed.Kubeconfig("https://127.0.0.1:1", testbed.NewCA(t).PEM, testbed.Credential{Token: "mine"}))
	u.WriteConfig(fmt.Sprintf("targets:\n  oidc: {source: file, path: %q}\n  aks: {source: file, path: %[1]q}\n", path))
	for _, name := range []string{"oidc", "aks"} {
		u.MustRun("kube-cred", "login", name)
		u.MustRun("kube-cred", "forget", name)
		if u.Credential("get", name).Token != "mine" || !strings.Contains(u.MustRun("kube-cred", "kubeconfig", name), "- get\n      - "+name) {
			t.Errorf("%s is not the user's target", name)
		}
	}
}

func TestAPersonsVaultLoginOutlastsACrashAndNotAStop(t *testing.T) {
	t.Parallel()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	vault.EnableAuth(t, "userpass", "userpass")
	vault.Write(t, "auth/userpass/users/ada", testbed.Fields{"password": "hunter2", "token_policies": reader, "token_ttl": "1h"})
	u := testbed.NewUser(t).With(testbed.StartKeyring(t).Env, "VAULT_ADDR="+vault.NewFront(t).Addr)
	auth := []string{"--auth", "userpass", "--username", "ada"}
	login := u.OnTerminal("kube-cred", append([]string{"login"}, vaultKV("a", auth...)...)...)
	login.Expect("assword")
	if login.Type("hunter2\n"); login.Wait() != 0 {
		t.Fatalf("login failed:\n%s", login.Screen())
	}
	u.KillDaemon()
	vaultReads(t, u, "b", auth...)
	u.MustRun("kube-cred", "daemon", "stop")
	u.MustFail(4, vaultKV("c", auth...), "kube-cred login")
}
