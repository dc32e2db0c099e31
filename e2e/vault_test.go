//go:build unix

package e2e

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func vaultWantCount(t *testing.T, what string, got, want int) {
	t.Helper()
	if got != want {
		t.Errorf("%s: %d, want %d", what, got, want)
	}
}

// vaultKV returns the arguments that read secret/NAME.
func vaultKV(name string, flags ...string) []string {
	return append([]string{"vault-kv", "--path", "secret/" + name}, flags...)
}

// vaultWithSecrets returns a server where secret/NAME holds the token
// "token-NAME" for the names a, b and c, and a policy that reads them.
func vaultWithSecrets(t *testing.T, opts testbed.VaultOptions) (vault *testbed.Vault, reader string) {
	t.Helper()
	vault = withSecrets(t, testbed.StartVault(t, opts))
	return vault, vault.Policy(t, "read", "secret/data/*")
}

func withSecrets(tb testing.TB, vault *testbed.Vault) *testbed.Vault {
	tb.Helper()
	for _, name := range []string{"a", "b", "c"} {
		vault.PutKV(tb, name, testbed.Fields{"token": "token-" + name})
	}
	return vault
}

var commonVault = testbed.Shared[*testbed.Vault]{Start: func(tb testing.TB) *testbed.Vault {
	tb.Helper()
	vault := withSecrets(tb, testbed.StartVault(tb, testbed.VaultOptions{}))
	vault.EnableAuth(tb, "approle", "approle")
	return vault
}}

// sharedVault is [vaultWithSecrets] for tests that add only secrets and AppRoles,
// under names of their own.
func sharedVault(t *testing.T) (vault *testbed.Vault, reader string) {
	t.Helper()
	vault = commonVault.Get(t)
	return vault, vault.Policy(t, "read", "secret/data/*")
}

func vaultReads(t *testing.T, user *testbed.User, name string, flags ...string) testbed.Credential {
	t.Helper()
	credential := user.Credential(vaultKV(name, flags...)...)
	if credential.Token != "token-"+name {
		t.Errorf("secret/%s gave another token", name)
	}
	return credential
}

func TestVaultExitCodes(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	token, down := vault.Token(t, reader), vault.NewFront(t)
	down.Set(testbed.Down)
	user := testbed.NewPlainUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+token)
	for _, row := range []struct {
		name, pair string
		args       []string
		code       int
		phrase     string
	}{
		{name: "no address", pair: "VAULT_ADDR=", args: vaultKV("a"), code: 2, phrase: "VAULT_ADDR"},
		{name: "no path", args: []string{"vault-kv"}, code: 2, phrase: "path"},
		{name: "unknown method", args: vaultKV("a", "--auth", "radius"), code: 2, phrase: "approle"},
		{name: "no token", pair: "VAULT_TOKEN=", args: vaultKV("a"), code: 4, phrase: "vault login"},
		{name: "dead token", pair: "VAULT_TOKEN=" + token + "x", args: vaultKV("a"), code: 4, phrase: "VAULT_TOKEN"},
		{name: "no token file", args: vaultKV("a", "--token-file", "absent"), code: 4, phrase: "takes a path"},
		{name: "nobody to log in", args: vaultKV("a", "--auth", "oidc"), code: 4, phrase: "kube-cred login"},
		{name: "denied", args: []string{"vault-oidc", "--role", "k8s"}, code: 5, phrase: `path "identity/oidc/token/k8s"`},
		{name: "unreachable", pair: "VAULT_ADDR=" + down.Addr, args: vaultKV("a"), code: 6, phrase: down.Addr},
		{name: "no secret", args: vaultKV("absent"), code: 7, phrase: "secret/absent"},
		{name: "no field", args: vaultKV("a", "--token-field", "TOKEN"), code: 7, phrase: `["token"]`},
		{name: "no endpoint", args: append([]string{"kubeconfig"}, vaultKV("a")...), code: 7, phrase: "--server-field"},
	} {
		t.Run(row.name, func(t *testing.T) {
			for _, mode := range []string{"KUBE_CRED_NO_DAEMON=", "KUBE_CRED_NO_DAEMON=1"} {
				user := user.In(t).With(mode)
				if row.pair != "" {
					user.SetPairs(row.pair)
				}
				if strings.Contains(user.MustFail(row.code, row.args, row.phrase, "hint: "), token) {
					t.Error("the error quotes the token")
				}
			}
		})
	}
	if strings.Contains(user.MustRun("kube-cred", "status", "--json"), token) || len(user.FilesHolding(token)) > 0 {
		t.Errorf("the token is in the status, or in %v", user.FilesHolding(token))
	}
}

func TestVaultIdentityFollowsTheCaller(t *testing.T) {
	t.Parallel()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{TLS: true})
	allowed, denied := vault.Token(t, reader), vault.Token(t, "default")
	base := testbed.NewPlainUser(t)
	base.MustRun("kube-cred", "daemon", "start")
	at := func(t *testing.T) (*testbed.User, *testbed.Front) {
		t.Helper()
		front := vault.NewFront(t)
		return base.In(t).With("VAULT_ADDR=" + front.Addr), front
	}

	t.Run("variables", func(t *testing.T) {
		user, front := at(t)
		user.MustFail(4, vaultKV("a"))
		for range 2 {
			vaultReads(t, user.With("VAULT_TOKEN="+allowed), "a")
			user.With("VAULT_TOKEN="+denied).MustFail(5, vaultKV("a"))
			user.MustFail(4, vaultKV("a"))
		}
		before := len(front.Requests())
		vaultReads(t, user.With("VAULT_TOKEN="+allowed, "TF_WORKSPACE=other"), "a")
		vaultWantCount(t, "requests after an unrelated change", len(front.Requests())-before, 0)

		vaultReads(t, user.With("VAULT_TOKEN="+allowed, "VAULT_NAMESPACE=team"), "a")
		if last := front.Requests()[len(front.Requests())-1]; last.Header.Get("X-Vault-Namespace") != "team" {
			t.Error("the other namespace was served from the cache")
		}
		user.With("VAULT_TOKEN="+allowed, "BAO_ADDR="+front.Addr).MustFail(4, vaultKV("a"), "BAO_TOKEN")
	})

	for path, flags := range map[string][]string{"~/.vault-token": nil, "sink": {"--token-file", "sink"}} {
		t.Run("rewriting and removing "+path, func(t *testing.T) {
			user, _ := at(t)
			for range 2 {
				user.WriteFile(path, allowed)
				vaultReads(t, user, "a", flags...)
				user.WriteFile(path, denied)
				user.MustFail(5, vaultKV("a", flags...))
			}
			user.WriteFile(path, allowed)
			vaultReads(t, user, "a", flags...)
			if err := os.Remove(user.Path(path)); err != nil {
				t.Fatal(err)
			}
			user.MustFail(4, vaultKV("a", flags...))
		})
	}

	t.Run("a token helper", func(t *testing.T) {
		user, _ := at(t)
		helper := user.WriteFile("helper", "#!/bin/sh\necho run >>runs\ncat \"$WHO\"\n")
		user.Setenv("VAULT_CONFIG_PATH", user.WriteFile("vault.hcl", `token_helper = "`+helper+`"`))
		first, second := user.With("WHO="+user.WriteFile("first", allowed)), user.With("WHO="+user.WriteFile("second", denied))
		vaultReads(t, first, "a")
		vaultReads(t, first.With("TF_LOG=debug"), "b")
		second.MustFail(5, vaultKV("a"))
		vaultWantCount(t, "runs of the helper", strings.Count(user.ReadFile("runs"), "run"), 3)
	})

	t.Run("a CA that the daemon did not start with", func(t *testing.T) {
		user := base.In(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+allowed)
		user.MustFail(6, vaultKV("a"), "--vault-cacert")
		vaultReads(t, user.With("VAULT_CACERT="+vault.CAFile), "a")
		user.MustFail(6, vaultKV("a"), "--vault-cacert")
	})

	t.Run("a proxy that the daemon did not start with", func(t *testing.T) {
		// Go sends no request for 127.0.0.1 to a proxy, so this spells our own front another way.
		proxy, direct := vault.NewFront(t), strings.Replace(vault.NewFront(t).Addr, "127.0.0.1", "0.0.0.0", 1)
		vaultReads(t, base.In(t).With("VAULT_ADDR="+direct, "HTTP_PROXY="+proxy.Addr, "VAULT_TOKEN="+allowed), "a")
		vaultWantCount(t, "reads through the proxy", proxy.Count("secret/data/a"), 1)
	})
}

func TestVaultStoredSecrets(t *testing.T) {
	t.Parallel()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	front := vault.NewFront(t)
	user := testbed.NewUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.Token(t, reader))

	if left := time.Until(vaultReads(t, user, "a").Expires); left <= 0 || left > 5*time.Minute {
		t.Errorf("a stored token is reported good for %s, want at most the 5m of --refresh", left)
	}
	user.MustRun("kube-cred", "daemon", "stop")
	vaultReads(t, user, "a")
	vaultWantCount(t, "reads across a restart", front.Count("secret/data/a"), 1)

	brief := []string{"--refresh", "2s"}
	expires := vaultReads(t, user, "b", brief...).Expires
	front.Set(testbed.Down)
	testbed.Eventually(t, "the refresh interval to pass", func() bool { return time.Since(expires) > time.Second })
	if !vaultReads(t, user, "b", brief...).Expires.After(expires) {
		t.Error("in an outage, the token was served with its old expiry")
	}

	front.Set(testbed.Up)
	vault.PutKV(t, "b", testbed.Fields{"token": "rotated"})
	testbed.Eventually(t, "the rotated token", func() bool { return user.Credential(vaultKV("b", brief...)...).Token == "rotated" })
	if _, err := vault.Client.Logical().Delete("secret/data/b"); err != nil {
		t.Fatal(err)
	}
	testbed.Eventually(t, "the deletion to show", func() bool { return user.Run("kube-cred", vaultKV("b", brief...)...).Code == 7 })
}
