//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/openid"
)

func logOut(u *testbed.User, args ...string) string {
	return u.MustRun("kube-cred", append([]string{"logout"}, args...)...)
}

func (w awsWorld) ssoTokens() (files []string) {
	all, _ := filepath.Glob(w.Path("~/.aws/sso/cache/*"))
	return slices.DeleteFunc(all, func(path string) bool { return !strings.Contains(w.ReadFile(path), "accessToken") })
}

func TestLogoutEndsAnSSOLoginThatKubeCredMade(t *testing.T) {
	t.Parallel()
	w := newSSOWorld(t)
	var k kubeconfigText
	for _, profile := range []string{"dev", "ops", "old"} {
		k.both(profile, "server: https://demo.example.com", "kube-cred", getToken(profile))
	}
	w.WriteFile("~/.kube/config", k.String())
	call := func(profile string) []string { return loginTo(profile)[1:] }
	for _, profile := range []string{"dev", "ops", "old"} {
		wantExit(t, w.OnTerminal("kube-cred", loginTo(profile)...), 0)
	}
	wantSaid(t, w.Run("kube-cred", "forget", "--all", "--logins").Stderr, "stays: the login to the SSO session work. To end that, run `kube-cred logout --all`")
	for _, named := range [][]string{{"--kube-context", "dev"}, call("dev")} {
		wantSaid(t, w.Run("kube-cred", append([]string{"forget", "--logins"}, named...)...).Stderr, "run `kube-cred logout "+strings.Join(named, " ")+"`")
	}
	w.Credential(call("ops")...)

	wantSaid(t, logOut(w.User, "--kube-context", "dev"), "Logged out of the SSO session work, and revoked", "also logs out ops\\.", "shared with the AWS CLI", "Dropped the credentials of eks demo")
	if status := statusOf(t, w.User); len(status.Credentials)+len(status.Logins) > 0 || w.aws.Calls("Logout") != 1 || len(w.ssoTokens()) != 1 {
		t.Errorf("%d Logout calls left %q and %+v", w.aws.Calls("Logout"), w.ssoTokens(), status)
	}
	w.MustFail(4, call("dev"))
	w.MustFail(4, call("ops"))
	w.Credential(call("old")...)
	wantSaid(t, logOut(w.User, call("dev")...), "no login of kube-cred's")

	// No context or daemon knows of the last one, and AWS is down.
	fakecloud.Check(t, os.Remove(w.Path("~/.kube/config")))
	w.MustRun("kube-cred", "daemon", "stop")
	w.aws.SetOutage(http.StatusServiceUnavailable)
	result := w.With("AWS_MAX_ATTEMPTS=1").Run("kube-cred", "logout", "--all")
	if wantSaid(t, result.Stdout+result.Stderr, "on this machine only", "was not revoked"); result.Code != 6 || len(w.ssoTokens()) > 0 {
		t.Errorf("exit %d, with %q left", result.Code, w.ssoTokens())
	}
}

func TestLogoutLeavesTheAWSCLIsOwnLogin(t *testing.T) {
	t.Parallel()
	cli, w := testbed.Tool(t, "aws", "aws"), newSSOWorld(t)
	w.MustRun(cli, "sso", "login", "--profile", "dev")
	for _, args := range [][]string{loginTo("dev")[1:], {"--all"}} {
		wantSaid(t, logOut(w.User, args...), "stays: the AWS CLI's own login to the SSO session work. To end that, run `aws sso logout`")
	}
	if w.wantRole("kube-cred", "dev"); w.aws.Calls("Logout") > 0 {
		t.Error("it was revoked")
	}
}

func TestLogoutEndsAnMFASessionForEveryCluster(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.credentials("[base]\n" + w.keys("alice"))
	w.config("[default]\nsource_profile = base\nmfa_serial = phone\nrole_arn = " + w.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true}))
	w.aws.SetMFACode("phone", "123456")
	w.MustRun("sh", "-c", "echo 123456 | kube-cred login eks --cluster-name a")
	other, unrelated := []string{"eks", "--cluster-name", "b"}, []string{"eks", "--cluster-name", "c", "--profile", "base"}
	w.Credential(other...)
	w.Credential(unrelated...)
	wantSaid(t, logOut(w.User, "eks", "--cluster-name", "a"), "offers no way to revoke", "the credentials of eks b\\.", "up to 1[45]m", "stays: the AWS keys from")
	if w.MustFail(4, other); len(statusOf(t, w.User).Credentials) != 1 {
		t.Error("another login's credential went too")
	}
}

func TestLogoutDropsAHelpersAnswersToOtherDirectoriesAndShells(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.config("[default]\nregion = eu-west-1\ncredential_process = " + w.WriteFile("helper", "#!/bin/sh\nexec cat ~/keys.json\n"))
	plugin := []string{"exec", "--", w.WriteFile("plugin", `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":"'$(cat ~/account)'"}}'`)}
	places := map[string]*testbed.User{"another directory": inDirectory(w.User, "unit", map[string]string{"main.tf": ""}), "another shell": w.With("EDITOR=ed")}
	for _, account := range []string{"alice", "bob"} {
		keys := w.aws.AddUser(account)
		w.WriteFile("~/keys.json", processAnswer(keys))
		w.WriteFile("~/account", account)
		for name, u := range places {
			there := w
			if there.User = u; there.signer("c").ARN != keys.ARN {
				t.Errorf("in %s, the credential_process's keys are not %s's", name, account)
			}
			if u.Credential(plugin...).Token != account {
				t.Errorf("in %s, the plugin's token is not %s's", name, account)
			}
		}
		wantSaid(t, logOut(w.User, "eks", "--cluster-name", "c"), "Dropped the credentials of eks c")
		wantSaid(t, logOut(w.User, plugin...), "Dropped the credentials of exec plugin")
	}
}

func TestADroppedTargetsHelperIsAskedAgainWhereAnotherTargetRanIt(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"forget", "logout"} {
		w := plainAWSWorld(t)
		w.config("[default]\nregion = eu-west-1\ncredential_process = " + w.WriteFile("helper", "#!/bin/sh\nexec cat ~/keys.json\n"))
		there := w
		there.User = inDirectory(w.User, "unit", map[string]string{"main.tf": ""})
		w.WriteFile("~/keys.json", processAnswer(w.aws.AddUser("alice")))
		w.signer("dropped")
		there.signer("other")
		bob := w.aws.AddUser("bob")
		w.WriteFile("~/keys.json", processAnswer(bob))
		if w.MustRun("kube-cred", command, "eks", "--cluster-name", "dropped"); there.signer("dropped").ARN != bob.ARN {
			t.Errorf("after %s, the old keys signed", command)
		}
	}
}

func TestLogoutRevokesARefreshToken(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, time.Hour, testbed.StartKeyring(t).Env)
	// renews spends the newest refresh token, if the provider still takes it.
	var seen []string
	renews := func() bool {
		t.Helper()
		fresh := slices.DeleteFunc(w.provider.RefreshTokens(), func(token string) bool { return slices.Contains(seen, token) })
		if len(fresh) != 1 {
			t.Fatalf("%d new refresh tokens", len(fresh))
		}
		form := w.WriteFile("form", url.Values{"grant_type": {"refresh_token"}, "refresh_token": fresh, "client_id": {openid.PublicClient}}.Encode())
		result := w.Run("curl", "-sf", "-o", os.DevNull, "--cacert", w.provider.CAFile, "-d", "@"+form, w.provider.Issuer+"/oauth/token")
		seen = w.provider.RefreshTokens()
		return result.Code == 0
	}
	wantGone := func(revoked bool) {
		t.Helper()
		if w.MustFail(4, w.target); len(w.savedLogins()) > 0 || renews() == revoked {
			t.Errorf("%q is left, or revoked is not %t", w.savedLogins(), revoked)
		}
	}

	w.signIn()
	w.Credential(w.target...)
	wantSaid(t, logOut(w.User, "--all"), "Logged out of .* and revoked", `may work for up to \d+`)
	wantGone(true)

	w.signIn()
	w.MustRun("kube-cred", "daemon", "stop")
	wantSaid(t, logOut(w.User, w.target...), "Logged out of .* and revoked")
	wantGone(true)

	w.signIn()
	w.MustRun("kube-cred", "daemon", "stop")
	wantSaid(t, logOut(w.User, "--all"), "Removed 1 saved login without revoking")
	wantGone(false)

	w.signIn()
	w.provider.Intercept(fakecloud.Page(http.StatusOK).Under("/revoke"))
	if result := w.Run("kube-cred", append([]string{"logout"}, w.target...)...); result.Code != 6 || !strings.Contains(result.Stdout, "on this machine only") {
		t.Errorf("behind a login page: exit %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	wantGone(false)
}

func TestLogoutRevokesWithAClientSecret(t *testing.T) {
	t.Parallel()
	w := newOIDCWorld(t, time.Hour)
	w.target = append(w.target, "--client-id", openid.SecretClient, "--client-secret-file", w.WriteFile("secret", openid.ClientSecret+"\n"), "--grant", "device")
	w.signIn()
	moved := slices.Concat(w.target, []string{"--client-secret-file", w.WriteFile("moved", openid.ClientSecret)}) // as after `adopt --verify --login`
	wantSaid(t, logOut(w.User, moved...), "Logged out of .* and revoked")
	form := w.WriteFile("form", url.Values{"grant_type": {"refresh_token"}, "refresh_token": w.provider.RefreshTokens()}.Encode())
	client := w.WriteFile("client", "user = "+openid.SecretClient+":"+url.QueryEscape(openid.ClientSecret))
	if reply := w.MustRun("curl", "-s", "--cacert", w.provider.CAFile, "-K", client, "-d", "@"+form, w.provider.Issuer+"/oauth/token"); !strings.Contains(reply, "invalid_grant") {
		t.Error("the provider does not refuse the refresh token")
	}
	w.MustFail(4, w.target)
}

// documentedPolicy is the first one on the source's page, for any role.
func documentedPolicy(t *testing.T, source string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/sources/" + source + ".md")
	fakecloud.Check(t, err)
	_, policy, _ := strings.Cut(string(page), "```hcl\npath")
	policy, _, _ = strings.Cut(policy, "```")
	return "path" + strings.NewReplacer("deployer", "+", "operators", "+").Replace(policy)
}

func TestLogoutOfVault(t *testing.T) {
	t.Parallel()
	vault, cluster := testbed.StartVault(t, testbed.VaultOptions{}), testbed.SharedCluster(t)
	vault.ConnectCluster(t, cluster)
	const policy = "documented"
	vault.Write(t, "sys/policies/acl/"+policy, testbed.Fields{"policy": documentedPolicy(t, "vault-kubernetes") + documentedPolicy(t, "vault-pki")})
	vault.EnableAuth(t, "userpass", "userpass")
	vault.Write(t, "auth/userpass/users/alice", testbed.Fields{"password": alicesPassword, "token_policies": policy, "token_ttl": "1h"})
	vault.EnableAuth(t, "approle", "approle")
	vault.Write(t, "auth/approle/role/app", testbed.Fields{"token_policies": policy, "token_ttl": "1h"})
	vault.Write(t, "auth/approle/role/app/role-id", testbed.Fields{"role_id": "app"})
	secretID, _ := vault.Write(t, "auth/approle/role/app/secret-id", nil).Data["secret_id"].(string)
	given := vault.Token(t, policy)
	u := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+given, "PASSWORD="+alicesPassword)
	u.WriteFile("~/secret-id", secretID)
	const byPassword, byAppRole = ", auth: userpass, username: alice", ", auth: approle, role-id: app, secret-id-file: ~/secret-id"
	var config strings.Builder
	for name, auth := range map[string]string{"person-a": byPassword, "person-b": byPassword, "given-a": "", "given-b": "", "app-a": byAppRole, "app-b": byAppRole} {
		vault.KubernetesRole(t, cluster, "logout-"+name)
		fmt.Fprintf(&config, "  %[1]s: {source: vault-kubernetes, role: logout-%[1]s%s}\n", name, auth)
	}
	u.WriteConfig("targets:\n" + config.String())
	wantLeases := func(want int, names ...string) {
		t.Helper()
		for _, name := range names {
			testbed.Eventually(t, fmt.Sprint(want, " leases of ", name), func() bool { return vault.Leases(t, "kubernetes/creds/logout-"+name) == want })
		}
	}
	u.MustRun("sh", "-c", `printf '%s\n' "$PASSWORD" | kube-cred login person-a`)
	for _, name := range []string{"person-b", "given-a", "given-b", "app-a"} {
		u.Credential("get", name)
	}
	before := u.Credential("get", "app-b").Token

	wantSaid(t, logOut(u, "person-a"), "Logged out of alice at auth/userpass .* and revoked", "also logs out person-b\\.", "Ended the lease kubernetes/creds/logout-person-b/")
	wantLeases(0, "person-a", "person-b")
	u.MustFail(4, []string{"get", "person-b"})

	wantSaid(t, logOut(u, "given-a"), "no login of kube-cred's", "Ended the lease kubernetes/creds/logout-given-a/", "stays: your Vault token from VAULT_TOKEN. To end that, run `vault token revoke -self`")
	wantLeases(0, "given-a")
	wantLeases(1, "given-b", "app-a", "app-b")

	vaultPKI(t, vault)
	vault.Write(t, "pki/roles/leased", testbed.Fields{"allow_any_name": true, "generate_lease": true, "key_type": "ec", "ttl": "30m"})
	certificate := []string{"vault-pki", "--role", "leased", "--common-name", "alice"}
	u.Credential(certificate...)
	wantSaid(t, logOut(u, certificate...), "Ended the lease pki/issue/leased/")

	// The login and both credentials are now only on disk.
	u.MustRun("kube-cred", "daemon", "stop")
	wantSaid(t, logOut(u, "app-a"), "Logged out of AppRole at auth/approle .* and revoked", "stays: what logs in as AppRole")
	wantLeases(0, "app-a", "app-b")
	if u.Credential("get", "app-b").Token == before {
		t.Error("a credential of the revoked login is still served")
	}
	fakecloud.Check(t, os.Remove(u.Path("~/secret-id")))
	wantSaid(t, logOut(u, "app-b"), "and revoked")
	wantLeases(0, "app-b")

	u.Credential("get", "given-b")
	wantSaid(t, u.Run("kube-cred", "forget", "--logins", "given-a").Stderr, "stays: your Vault token")
	if said := logOut(u, "--all"); strings.Contains(said, given) || !strings.Contains(said, "logout-given-b/") {
		t.Error("logout --all shows the token, or names no lease")
	}
	if _, err := vault.Client.Auth().Token().Lookup(given); err != nil {
		t.Error("the user's own token was revoked")
	}
}

func TestAJobCannotLogTheSidecarOut(t *testing.T) {
	t.Parallel()
	_, as := daemonWorlds(t)
	s := startSidecar(t, as(t, sidecarUID), sidecarTarget("a", jobUID))
	job := s.user(t, jobUID)
	sidecarGets(t, job, "a")
	job.MustFail(5, []string{"logout", "a"}, "a job may not")
	job.MustFail(5, []string{"logout", "--all"}, "a job may not")
	if status := sidecarStatusOf(t, s.User); len(status.Credentials) != 1 || len(status.Logins) != 1 {
		t.Errorf("the sidecar has %+v", status)
	}
}
