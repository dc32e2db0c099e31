//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const alicesPassword = " correct horse "

func vaultWithAlice(t *testing.T, mount string) *testbed.Vault {
	t.Helper()
	vault, reader := vaultWithSecrets(t, testbed.VaultOptions{})
	vault.EnableAuth(t, mount, "userpass")
	vault.Write(t, "auth/"+mount+"/users/alice", testbed.Fields{"password": alicesPassword, "token_policies": reader, "token_ttl": "1h"})
	return vault
}

func TestVaultPasswordAtKubectlsPrompt(t *testing.T) {
	t.Parallel()
	vault := vaultWithAlice(t, "userpass")
	u := testbed.NewUser(t).With("VAULT_ADDR=" + vault.Addr)
	withKubectl(t, u, "args: [vault-kv, --path, secret/a, --auth, userpass]")
	answer := func(script, password string) *testbed.Terminal {
		term := u.OnTerminal("bash", "-c", script)
		term.Expect("Username")
		term.Type("alice\n")
		term.Expect("Password for alice")
		term.Type(password)
		return term
	}
	wantExit(t, answer("trap : INT; kube-cred login; echo status $?; stty -a", "half\x03"), 0, "status 130", " echo ")
	wantExit(t, answer("kubectl get pods", "wrong\n"), 1, "invalid username or password")

	term := answer("kubectl get --raw /", alicesPassword+"\n")
	wantExit(t, term, 0, "logged in as alice", "token-a")
	if strings.Contains(term.Screen(), "horse") || len(u.FilesHolding("horse")) > 0 {
		t.Error("the password was shown or saved")
	}
	vaultReads(t, u, "b", "--auth", "userpass")

	vault.Write(t, "sys/leases/revoke-prefix/auth/userpass/login", testbed.Fields{"sync": true})
	wantExit(t, answer("kube-cred vault-kv --path secret/c --auth userpass", alicesPassword+"\n"), 0, "token-c")
}

// The two methods take the same request, so userpass can stand at LDAP's path.
func TestVaultPasswordFromAPipe(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t).With("VAULT_ADDR="+vaultWithAlice(t, "ldap").Addr, "PASSWORD="+alicesPassword)
	flags := []string{"--auth", "ldap", "--username", "alice"}
	u.MustFail(4, vaultKV("a", flags...), "needs a password", "kube-cred login vault-kv")
	u.MustRun("sh", "-c", `printf '%s\r\n' "$PASSWORD" | kube-cred login vault-kv --path secret/a --auth ldap --username alice`)
	vaultReads(t, u, "a", flags...)
	u.MustFail(4, vaultKV("a", "--auth", "ldap", "--username", "bob"))
	u.MustFail(2, vaultKV("a", "--auth", "ldap", "--username", "../alice"), "slash")
	u.MustFail(2, vaultKV("a", "--username", "alice"), "--username")
}

func TestLoginRunsGcloudsOwn(t *testing.T) {
	t.Parallel()
	const account = "alice@example.com"
	w := newGKEWorld(t)
	gcloudSetAccount(w.User, account)
	w.WriteFile(gcloudLoginFile(account), w.google.UserFile(account))
	w.google.Revoke(account, "")
	w.MustFail(4, []string{"login", "gke"}, "gcloud auth login")

	w.WriteFile("granted", w.google.UserFile("alice-anew@example.com"))
	w.WriteFile("bin/gcloud", `#!/bin/sh
[ "$1" = auth ] || exit 1
echo "$*" >>runs
echo 'Enter the code:' && read -r code && cp granted `+gcloudLoginFile(account)+"\n")
	w.Setenv("PATH", w.Path("bin")+":"+testbed.Bin(t)+":"+testbed.SystemPath(t))
	w.MustFail(4, []string{"gke"}, "kube-cred login gke")
	term := w.OnTerminal("sh", "-c", "kube-cred gke >credential")
	term.Expect("Enter the code")
	term.Type("1234\n")
	wantExit(t, term, 0)
	if owner, err := w.google.Verify(testbed.ParseCredential(t, w.ReadFile("credential")).Token); owner != "alice-anew@example.com" {
		t.Errorf("the token is of %q: %v", owner, err)
	}
	w.MustRun("kube-cred", "login", "gke")
	if runs := w.ReadFile("runs"); runs != "auth login "+account+" --force --no-activate --no-launch-browser\n" {
		t.Errorf("gcloud's runs: %q", runs)
	}
}

func TestLoginToAllAsksOnceForEachLogin(t *testing.T) {
	t.Parallel()
	w, vault := newSSOWorld(t), vaultWithAlice(t, "userpass")
	w.MustFail(2, []string{"login", "--all"}, "no targets")
	w.MustFail(2, []string{"login", "--all", "prod"}, "takes no target")
	withKubectl(t, w.User, adoptedDev)
	w.config(w.ReadFile("~/.aws/config") + "[profile admin]\nsource_profile = ops\nmfa_serial = phone\nrole_arn = " + w.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true}))
	w.aws.SetMFACode("phone", "123456")
	w.WriteConfig(fmt.Sprintf(`targets:
  a: {source: eks, cluster-name: a, profile: admin}
  b: {source: eks, cluster-name: b, profile: admin}
  c: {source: eks, cluster-name: c, profile: absent}
  d: {source: eks, cluster-name: d, profile: ops}
  e: &vault {source: vault-kv, path: secret/a, vault-addr: %s, auth: userpass, username: alice}
  f: {<<: *vault, path: secret/b}
`, vault.Addr))
	run := func(ready int, answers ...string) {
		t.Helper()
		term := w.OnTerminal("kube-cred", "login", "--all")
		for i := 0; i < len(answers); i += 2 {
			term.Expect(answers[i])
			term.Type(answers[i+1] + "\n")
		}
		wantExit(t, term, 2, "IDENTITY", `"absent"`, fmt.Sprintf("%d of 7 failed", 7-ready))
		if got := len(regexp.MustCompile(`(?m)^ready +(target|context) `).FindAllString(term.Screen(), -1)); got != ready {
			t.Errorf("%d are ready, want %d:\n%s", got, ready, term.Screen())
		}
		if ready == 4 && !strings.Contains(term.Screen(), "e and 1 other") {
			t.Errorf("one refused login is not told of once:\n%s", term.Screen())
		}
		w.wantTabs(1)
	}
	run(4, "MFA code", "123456", "Password for alice", "wrong")
	run(6, "Password for alice", alicesPassword)
	run(6)
}
