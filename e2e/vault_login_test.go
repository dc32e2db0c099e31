//go:build unix

package e2e

import (
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

func TestVaultLoginFromGitHub(t *testing.T) {
	t.Parallel()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	github := fakegithub.Start(t, fakegithub.Options{Audience: "vault"})
	vault.EnableAuth(t, "jwt", "jwt")
	vault.Write(t, "auth/jwt/config", testbed.Fields{"jwt_validation_pubkeys": github.PublicKeyPEM})
	vault.Write(t, "identity/oidc/role/k8s", testbed.Fields{"key": "default"})
	policies := []string{reader, vault.Policy(t, "read", "identity/oidc/token/k8s")}
	job := func(t *testing.T, role, ttl, maxTTL string) (*testbed.User, *testbed.Front, []string) {
		t.Helper()
		vault.Write(t, "auth/jwt/role/"+role, testbed.Fields{
			"role_type": "jwt", "user_claim": "sub", "bound_audiences": "vault", "token_policies": policies, "token_ttl": ttl, "token_max_ttl": maxTTL,
		})
		front := vault.NewFront(t)
		return testbed.NewUser(t).With(append(github.Env(), "VAULT_ADDR="+front.Addr)...), front, []string{"--auth", "jwt", "--auth-role", role, "--jwt-github", "vault"}
	}

	t.Run("one login serves every target and bounds them", func(t *testing.T) {
		user, front, auth := job(t, "shared", "1h", "1h")
		minted := github.Requests()
		var callers sync.WaitGroup
		for _, name := range []string{"a", "b", "c", "a", "b", "c"} {
			callers.Go(func() {
				if result := user.Run("kube-cred", vaultKV(name, auth...)...); result.Code != 0 {
					t.Errorf("exit %d: %s", result.Code, result.Stderr)
				}
			})
		}
		callers.Wait()
		dayLong := user.Credential(append([]string{"vault-oidc", "--role", "k8s"}, auth...)...)
		if left := time.Until(dayLong.Expires); left > 59*time.Minute || left < 50*time.Minute {
			t.Errorf("%s left, want the login's hour less the margin", left)
		}
		vaultWantCount(t, "logins", front.Count("auth/jwt/login"), 1)
		vaultWantCount(t, "JWTs", github.Requests()-minted, 1)
		vaultWantCount(t, "reads", front.Count("secret/data/a"), 1)
	})

	t.Run("a revoked login is replaced within the call", func(t *testing.T) {
		user, front, auth := job(t, "revoked", "1h", "1h")
		vaultReads(t, user, "a", auth...)
		vault.Write(t, "auth/token/revoke", testbed.Fields{"token": front.Requests()[len(front.Requests())-1].Header.Get("X-Vault-Token")})
		vaultReads(t, user, "b", auth...)
		vaultWantCount(t, "logins", front.Count("auth/jwt/login"), 2)
	})

	t.Run("a login in use is renewed, then replaced, and no call fails", func(t *testing.T) {
		user, front, auth := job(t, "brief", "10s", "20s")
		testbed.Eventually(t, "a renewal and a second login", func() bool {
			began := time.Now()
			expires := vaultReads(t, user, "a", auth...).Expires
			// A starved machine is an outage, in which a stored secret is served for 30 seconds at a time.
			inOutage := expires.Sub(began) > 28*time.Second && time.Until(expires) <= 30*time.Second
			if left := time.Until(expires); left > 10*time.Second && !inOutage {
				t.Fatalf("%s left, which outlasts the login", left)
			}
			return front.Count("auth/token/renew-self") > 0 && front.Count("auth/jwt/login") > 1
		})
		vaultWantCount(t, "revocations", front.Count("auth/token/revoke-self"), 0)
	})
}

func TestVaultAppRole(t *testing.T) {
	t.Parallel()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	vault.EnableAuth(t, "approle", "approle")
	runner := func(t *testing.T, role string) (*testbed.User, *testbed.Front, []string) {
		t.Helper()
		vault.Write(t, "auth/approle/role/"+role, testbed.Fields{"token_policies": reader, "token_ttl": "1h", "secret_id_num_uses": 1})
		vault.Write(t, "auth/approle/role/"+role+"/role-id", testbed.Fields{"role_id": role})
		front := vault.NewFront(t)
		return testbed.NewUser(t).With("VAULT_ADDR=" + front.Addr), front, []string{"--auth", "approle", "--role-id", role, "--secret-id-file", "secret-id"}
	}
	secretID := func(t *testing.T, role string) string {
		t.Helper()
		id, _ := vault.Write(t, "auth/approle/role/"+role+"/secret-id", nil).Data["secret_id"].(string)
		return id
	}

	t.Run("a wrong secret id cannot lock the role", func(t *testing.T) {
		user, front, auth := runner(t, "guarded")
		user.WriteFile("secret-id", "out-of-date")
		for _, name := range []string{"a", "b", "c", "a", "b", "c", "a", "b"} {
			user.MustFail(5, vaultKV(name, auth...), "new secret id")
		}
		vaultWantCount(t, "logins", front.Count("auth/approle/login"), 1)
		user.MustRun("kube-cred", "forget", "--all")
		user.MustFail(5, vaultKV("a", auth...))
		vaultWantCount(t, "logins after forget", front.Count("auth/approle/login"), 2)
		user.WriteFile("secret-id", secretID(t, "guarded"))
		vaultReads(t, user, "a", auth...)
	})

	t.Run("a single-use login outlasts forget and a restart", func(t *testing.T) {
		user, front, auth := runner(t, "single")
		user.WriteFile("secret-id", secretID(t, "single"))
		vaultReads(t, user, "a", auth...)
		user.MustRun("kube-cred", "forget", "--all")
		vaultReads(t, user, "a", auth...)
		user.MustRun("kube-cred", "daemon", "stop")
		vaultReads(t, user, "b", auth...)
		vaultWantCount(t, "logins", front.Count("auth/approle/login"), 1)
		user.MustRun("kube-cred", "forget", "--all", "--logins")
		user.MustFail(5, vaultKV("a", auth...))
	})

	t.Run("a wrapped secret id is unwrapped once for all targets", func(t *testing.T) {
		user, front, auth := runner(t, "wrapped")
		vault.Client.SetWrappingLookupFunc(func(string, string) string { return "10m" })
		defer vault.Client.SetWrappingLookupFunc(nil)
		user.WriteFile("secret-id", vault.Write(t, "auth/approle/role/wrapped/secret-id", nil).WrapInfo.Token)
		for _, name := range []string{"a", "b", "c"} {
			vaultReads(t, user, name, append(auth, "--secret-id-wrapped")...)
		}
		vaultWantCount(t, "unwraps", front.Count("sys/wrapping/unwrap"), 1)
	})
}

func TestVaultBrowserLogin(t *testing.T) {
	t.Parallel()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	browser, front := vault.EnableBrowserLogin(t, reader), vault.NewFront(t)
	// With only our programs on the PATH, no real browser can be opened.
	user := testbed.NewUser(t).With("VAULT_ADDR="+front.Addr, "PATH="+testbed.Bin(t))
	user.MustFail(4, vaultKV("a", "--auth", "oidc"), "kube-cred login vault-kv")
	vaultWantCount(t, "requests with nobody at the terminal", len(front.Requests()), 0)

	login := user.OnTerminal("kube-cred", append([]string{"login"}, vaultKV("a", "--auth", "oidc")...)...)
	login.Expect(vault.Addr)
	login.Expect("\n")
	_, page, _ := strings.Cut(login.Screen(), vault.Addr)
	callback, err := browser.Approve(vault.Addr + strings.Fields(page)[0])
	if err == nil {
		_, err = browser.Open(callback)
	}
	if err != nil || login.Wait() != 0 {
		t.Fatalf("login: %v: %s", err, login.Screen())
	}

	vaultReads(t, user, "a", "--auth", "oidc")
	user.MustRun("kube-cred", "forget", "--all")
	vaultReads(t, user, "b", "--auth", "oidc")
	vaultWantCount(t, "logins", front.Count("auth/oidc/oidc/callback"), 1)
	if _, err := os.Stat(user.Path("~/.vault-token")); err == nil {
		t.Error("the login wrote ~/.vault-token")
	}
	user.MustRun("kube-cred", "forget", "--all", "--logins")
	user.MustFail(4, vaultKV("a", "--auth", "oidc"), "kube-cred login")
}
