//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// inDirectory returns the user in a directory of their own that has these files.
func inDirectory(u *testbed.User, name string, files map[string]string) *testbed.User {
	there := u.With()
	there.Dir = u.Path(name)
	for file, content := range files {
		there.WriteFile(file, content)
	}
	return there
}

// processAnswer is what a credential_process prints.
func processAnswer(keys fakeaws.Keys) string {
	answer := fmt.Sprintf(`{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q,"SessionToken":%q`, keys.ID, keys.Secret, keys.SessionToken)
	if !keys.Expires.IsZero() {
		answer += fmt.Sprintf(`,"Expiration":%q`, keys.Expires.Format(time.RFC3339))
	}
	return answer + "}"
}

// withKeysIn is for a profile whose helper reads keys.json in its directory.
func (w awsWorld) withKeysIn(directory string, keys fakeaws.Keys) awsWorld {
	w.User = inDirectory(w.User, directory, map[string]string{"keys.json": processAnswer(keys)})
	return w
}

func (w awsWorld) directoryHelper() string {
	return "credential_process = " + w.WriteFile("helper", "#!/bin/sh\nexec cat keys.json\n") + "\n"
}

func TestACredentialProcessIsAskedInEachDirectory(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.Setenv("AWS_REGION", "eu-west-1")
	role := w.aws.AddRole("deployer", fakeaws.Role{})
	w.config("[default]\n" + w.directoryHelper() + "[profile admin]\nsource_profile = default\nmfa_serial = device\nrole_arn = " + w.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true}))
	prodKeys, devKeys := w.aws.AddUser("prod"), w.aws.AddUser("dev")
	prod, prod2, dev := w.withKeysIn("prod", prodKeys), w.withKeysIn("prod2", prodKeys), w.withKeysIn("dev", devKeys)
	if prod.signer("c").ARN != prodKeys.ARN || dev.signer("c").ARN != devKeys.ARN || prod.signer("c").ARN != prodKeys.ARN {
		t.Error("a directory got another's identity")
	}

	prod.signer("c", "--role-arn", role)
	prod2.signer("c", "--role-arn", role)
	vaultWantCount(t, "sessions for one answer in two directories", w.aws.Calls("AssumeRole"), 1)
	dev.signer("c", "--role-arn", role)
	vaultWantCount(t, "sessions for two answers", w.aws.Calls("AssumeRole"), 2)

	w.aws.SetMFACode("device", "123456")
	prod.MustRun("sh", "-c", "echo 123456 | kube-cred login eks --cluster-name c --profile admin")
	prod2.signer("c", "--profile", "admin")
	dev.MustFail(4, strings.Fields("eks --cluster-name c --profile admin"), "MFA code")

	// The session outlives the keys that obtained it.
	prod.WriteFile("keys.json", processAnswer(w.aws.Session("prod", "rotated", time.Hour)))
	prod.MustRun("kube-cred", "forget", "--all")
	prod.signer("c", "--profile", "admin")

	prod.signer("c")
	w.MustFail(4, strings.Fields("eks --cluster-name c"), "it worked in "+prod.Dir, "--ignore-env PWD")
	if prod2.signer("c", "--ignore-env", "PWD").ARN != w.signer("c", "--ignore-env", "PWD").ARN {
		t.Error("--ignore-env PWD does not share the answer")
	}
}

func TestAPluginIsRunInEachDirectory(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	script := func(token string) map[string]string { // in YAML, which client-go takes too
		return map[string]string{"t.sh": "printf 'apiVersion: client.authentication.k8s.io/v1\\nkind: ExecCredential\\nstatus:\\n  token: " + token + "\\n'"}
	}
	for _, name := range []string{"prod", "dev", "prod"} {
		if inDirectory(u, name, script(name)).Credential("exec", "--", "sh", "t.sh").Token != name {
			t.Errorf("%s/ got another directory's token", name)
		}
	}
	u.MustFail(4, []string{"exec", "--", "sh", "t.sh"}, "--ignore-env PWD")

	// One that keeps its own session is signed in once, for every directory.
	plugin := u.WriteFile("plugin", `#!/bin/sh
[ -f "$HOME/session" ] || { read -r password && echo "$password" >"$HOME/session"; } || exit 1
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$(cat "$HOME/session")'"}}'`)
	terminal := u.OnTerminal("kube-cred", "login", "exec", "--", plugin)
	terminal.Type("typed\n")
	if terminal.Wait() != 0 || inDirectory(u, "unit", script("")).Credential("exec", "--", plugin).Token != "typed" {
		t.Errorf("the login does not serve another directory:\n%s", terminal.Screen())
	}
}

func TestAVaultTokenHelperIsAskedOnEveryCall(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	front := vault.NewFront(t)
	u := testbed.NewPlainUser(t).With("VAULT_ADDR=" + front.Addr)
	u.WriteFile("~/.vault", fmt.Sprintf("token_helper = %q", u.WriteFile("helper", "#!/bin/sh\ncat \"$HOME/kept\"\n")))
	u.WriteFile("~/kept", vault.Token(t, reader))
	vaultReads(t, u, "a")
	vaultReads(t, inDirectory(u, "unit", map[string]string{"main.tf": ""}), "a")
	vaultWantCount(t, "reads with one token", front.Count("secret/data/a"), 1)

	u.WriteFile("~/kept", vault.Token(t, "default"))
	u.MustFail(5, vaultKV("a"), "policy")
	u.MustFail(5, vaultKV("b"), "policy")
	u.WriteFile("~/kept", "")
	u.MustFail(4, vaultKV("a"), "vault login")

	bao := testbed.NewPlainUser(t).With("BAO_ADDR="+front.Addr, "BAO_TOKEN_PATH=~/bao-token")
	bao.WriteFile("~/.vault-token", "of-another-server")
	bao.MustFail(4, vaultKV("a"), "bao login")
	bao.WriteFile("~/bao-token", vault.Token(t, reader)+"\n")
	vaultReads(t, bao, "a")
	for _, request := range front.Requests() {
		if request.Header.Get("X-Vault-Token") == "of-another-server" {
			t.Fatal("~/.vault-token went to OpenBao")
		}
	}
}
