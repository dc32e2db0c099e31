//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/openid"
)

// accessEntries is a webhook that answers as EKS does: the user is named after the
// session, with the ARNs beside it. The roles one and two are both mapped to "admin".
func (w awsWorld) accessEntries() string {
	webhook := httptest.NewServer(http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		var review struct{ Spec struct{ Token string } }
		_ = json.NewDecoder(r.Body).Decode(&review)
		signer, err := w.aws.Verify(review.Spec.Token, "aws", "demo")
		name, role := signer.ARN, fakeaws.Principal(signer.ARN)
		if role == fakeaws.RoleARN("one") || role == fakeaws.RoleARN("two") {
			name = "admin"
		}
		fakecloud.Reply(reply, http.StatusOK, fakecloud.Object{"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "status": fakecloud.Object{
			"authenticated": err == nil, "user": fakecloud.Object{"username": name, "extra": fakecloud.Object{"arn": []string{signer.ARN}, "canonicalArn": []string{role}}},
		}})
	}))
	w.t.Cleanup(webhook.Close)
	return webhook.URL
}

func clusterAt(server, ca string) string {
	return fmt.Sprintf("server: %q, certificate-authority-data: %s", server, base64.StdEncoding.EncodeToString([]byte(ca)))
}

// kubeconfigText builds one from flow mappings.
type kubeconfigText struct{ clusters, contexts, users string }

func (k *kubeconfigText) context(name, user, cluster string) {
	k.clusters += fmt.Sprintf("- {name: %s, cluster: {%s}}\n", name, cluster)
	k.contexts += fmt.Sprintf("- {name: %[1]s, context: {cluster: %[1]s, user: %s}}\n", name, user)
}

func (k *kubeconfigText) user(name, command, rest string) {
	k.users += fmt.Sprintf("- {name: %s, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: %q, %s}}}\n", name, command, rest)
}

// both adds a context with a user of its own.
func (k *kubeconfigText) both(name, cluster, command, rest string) {
	k.context(name, name, cluster)
	k.user(name, command, rest)
}

func (k *kubeconfigText) String() string {
	return "clusters:\n" + k.clusters + "contexts:\n" + k.contexts + "users:\n" + k.users
}

func wantAdopted(t *testing.T, u *testbed.User, want ...string) {
	t.Helper()
	config, _ := mergedConfig(t, u)
	got := slices.DeleteFunc(slices.Sorted(maps.Keys(config.AuthInfos)), func(name string) bool {
		exec := config.AuthInfos[name].Exec
		return exec == nil || filepath.Base(exec.Command) != "kube-cred"
	})
	if !slices.Equal(got, want) {
		t.Errorf("the users %q run kube-cred, want %q", got, want)
	}
}

func getToken(profile string) string {
	return "args: [--region, eu-west-1, eks, get-token, --cluster-name, demo], env: [{name: AWS_PROFILE, value: " + profile + "}]"
}

func TestVerifySwitchesOnlyWhomTheClusterSeesAsTheSame(t *testing.T) {
	t.Parallel()
	w, aws := plainAWSWorld(t), testbed.Tool(t, "aws", "aws")
	w.credentials("[alice]\n" + w.keys("alice") + "[bob]\n" + w.keys("bob"))
	assuming := func(role string) string {
		return "[profile " + role + "]\nsource_profile = alice\n" + w.role(role, "user/alice")
	}
	w.config("[sso-session work]\n" + ssoPortal + ssoProfile("sso", "dev", "sso_session = work\n") + assuming("dev") + assuming("one") + assuming("two") + assuming("mfa") + "mfa_serial = device\n")
	cluster := testbed.SharedCluster(t, w.accessEntries())
	live := clusterAt(cluster.Server, cluster.CA)
	// wrapper is an aws that does something else first, as people's own do.
	wrapper := func(dir, first string) string {
		return w.WriteFile(dir+"/aws", "#!/bin/sh\n"+first+"\nexec "+aws+` "$@"`+"\n")
	}
	old := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fakecloud.Reply(w, http.StatusNotFound, fakecloud.Object{})
	}))
	defer old.Close()
	forbidden := wrapper("forbidden", "touch ran; exit 1")

	var k kubeconfigText
	k.both("plain", live, aws, getToken("alice"))
	k.both("session", live, wrapper("later", "sleep 1"), getToken("dev"))
	k.both("other-user", live, wrapper("bob", "export AWS_PROFILE=bob"), getToken("alice"))
	k.both("other-role", live, wrapper("two", "export AWS_PROFILE=two"), getToken("one"))
	k.both("shared", live, aws, getToken("alice"))
	k.context("shared-down", "shared", clusterAt(fmt.Sprintf("https://127.0.0.1:%d", testbed.FreePort(t)), cluster.CA))
	k.both("too-old", clusterAt(old.URL, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: old.Certificate().Raw}))), forbidden, getToken("alice"))
	k.both("sso", live, forbidden, getToken("sso"))
	k.both("mfa", live, forbidden, getToken("mfa"))
	k.both("broken", live, wrapper("broken", "echo hunter2; echo hunter2 >&2; exit 3"), getToken("alice"))
	k.user("unused", forbidden, getToken("alice"))
	w.WriteFile("~/.kube/config", k.String())

	result := w.Run("kube-cred", "adopt", "--verify", "--dry-run", "--kube-context", "plain")
	if wantAdopted(t, w.User); result.Code != 0 || !strings.Contains(result.Stdout, "would change 1 user") {
		t.Errorf("a dry run: exit %d\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
	w.With("AWS_PROFILE=dev").Credential("eks", "--cluster-name", "demo", "--region", "eu-west-1") // a session of an earlier second
	result = w.Run("kube-cred", "adopt", "--verify")
	wantSaid(t, result.Stdout+result.Stderr,
		`same plain \S+:user/alice same\* session \S+/dev/botocore-session-\d+ same shared \S+ not switched, because of shared-down, with the same user \* The session's name was masked`,
		`changed 2 users.* same plain .* unchecked user unused .* DIFFERS other-user .* DIFFERS other-role .*:role/one kube-cred: `,
		`DIFFERS other-user before: user \S+:user/bob, .* after: user \S+:user/alice`,
		`DIFFERS other-role before: user admin, \S+ \S+ as \S+:role/two after: user admin, \S+ \S+ as \S+:role/one`,
		`unchecked shared-down with kube-cred: cannot reach`, `unchecked too-old .* needs Kubernetes 1.28`,
		`unchecked sso a login is needed`, `unchecked mfa its plugin may open a browser or ask for a code`,
		`unchecked broken as it is now: aws failed`, `unchecked user unused no context uses it`,
		`3 same, 2 different, 6 unchecked`)
	if wantAdopted(t, w.User, "plain", "session"); result.Code != 1 || strings.Contains(result.Stdout+result.Stderr, "hunter2") {
		t.Errorf("exit %d\n%s", result.Code, result.Stdout)
	}
	if ran, _ := filepath.Glob(w.Path("ran")); ran != nil {
		t.Error("a plugin ran that had nothing to be compared with, or could have prompted")
	}

	k = kubeconfigText{}
	k.both("plain", live, wrapper("editor", `sed -i.bak "s/value: alice/value: bob/" ~/.kube/config`), getToken("alice"))
	w.WriteFile("~/.kube/config", k.String())
	result = w.Run("kube-cred", "adopt", "--verify")
	if wantAdopted(t, w.User); result.Code != 1 || !strings.Contains(result.Stdout, "edited while it was being checked") {
		t.Errorf("after an edit: exit %d\n%s", result.Code, result.Stdout)
	}
}

func TestVerifyAndDoctorTakeAContextAsKubectlDoes(t *testing.T) {
	t.Parallel()
	u, cluster := testbed.NewUser(t), testbed.SharedCluster(t)
	live := clusterAt(cluster.Server, cluster.CA)
	admin := cluster.ServiceAccount(t, "impersonator")
	cluster.MakeAdmin(t, admin)
	cluster.ServiceAccount(t, "bystander")
	pluginOf := func(account string) string {
		return u.WriteFile(account, `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":"`+cluster.Token(t, account)+`"}}'`)
	}
	plugin := pluginOf("impersonator")
	var k kubeconfigText
	with := func(name, plugin, setting string) {
		k.both(name, live, plugin, "args: []")
		k.users = strings.TrimSuffix(k.users, "}}\n") + ", " + setting + "}}\n"
	}
	with("as", plugin, "as: someone, as-groups: [viewers]")
	with("as-forbidden", pluginOf("bystander"), "as: someone")
	with("token", plugin, "token: own")
	k.both("insecure", fmt.Sprintf("server: %q, insecure-skip-tls-verify: true", cluster.Server), plugin, "args: []")
	for _, name := range []string{"untrusted-a", "untrusted-b"} {
		k.both(name, clusterAt(cluster.Server, testbed.NewCA(t).PEM), plugin, "args: []")
	}
	u.WriteFile("~/.kube/config", k.String())
	const caHint = "in the kubeconfig, correct its cluster's certificate-authority"

	result := u.Run("kube-cred", "adopt", "--verify", "--wrap")
	wantSaid(t, result.Stdout, "unchecked as, as-forbidden, token, untrusted-a, untrusted-b its plugin may open a browser", "unchecked insecure .*skips TLS verification.* without --verify")
	verify := u.OnTerminal("kube-cred", "adopt", "--verify", "--wrap", "--login", "--dry-run")
	wantExit(t, verify, 1, "would change 3 users")
	wantSaid(t, verify.Screen(), admin+" compared before it impersonates someone", admin+" compared by its plugin, but kubectl sends", "untrusted-a, untrusted-b with kube-cred: cannot reach .*"+caHint)
	if wantAdopted(t, u); u.ReadFile("~/.kube/config") != k.String() {
		t.Error("a dry run changed the file")
	}
	wantExit(t, u.OnTerminal("kube-cred", "adopt", "--verify", "--wrap", "--login", "--kube-context", "as"), 0, "changed 1 user")
	wantAdopted(t, u, "as")

	u.MustRun("kube-cred", "adopt", "--wrap")
	if who := u.MustRun(testbed.Tool(t, "main", "kubectl"), "--context", "as", "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"); who != "someone" {
		t.Errorf("kubectl is %q", who)
	}
	doctorSays(t, u, "--kube-context as", 0, "user someone, groups viewers.* impersonated by "+admin)
	doctorSays(t, u, "--kube-context insecure", 0, "skip endpoint .* skips TLS verification")
	doctorSays(t, u, "--kube-context untrusted-a", 6, "hint: in the kubeconfig")
	doctorSays(t, u, "--all", 5, `ok context as \S+ someone failed context as-forbidden`, "does not let this identity impersonate someone",
		`skipped context insecure \S+ \(it skips TLS`, `skipped context token \S+ \(kubectl sends`, caHint, "3 of 6 failed")
}

func TestVerifyGivesTheOldPluginTheVariablesThatKubeCredWithholds(t *testing.T) {
	t.Parallel()
	u, cluster := testbed.NewPlainUser(t).With("TF_WORKSPACE=staging"), testbed.SharedCluster(t)
	for file, account := range map[string]string{"token-staging": "of-workspace", "token-": "of-no-workspace"} {
		cluster.ServiceAccount(t, account)
		u.WriteFile(file, cluster.Token(t, account))
	}
	var k kubeconfigText
	k.both("staging", clusterAt(cluster.Server, cluster.CA), u.WriteFile("plugin", `#!/bin/sh
echo '{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":"'$(cat "token-$TF_WORKSPACE")'"}}'`), "args: []")
	u.WriteFile("~/.kube/config", k.String())
	wantExit(t, u.OnTerminal("kube-cred", "adopt", "--verify", "--wrap", "--login"), 1, "DIFFERS", "of-workspace")
	wantAdopted(t, u)
}

// verifyAuthProvider is part of another test, whose cluster trusts the provider.
func (w oidcWorld) verifyAuthProvider(cluster *testbed.Cluster) {
	t := w.t
	w.signIn()
	var k kubeconfigText
	expired := "e30." + base64.RawURLEncoding.EncodeToString([]byte(`{"sub":"id1","exp":1000}`)) + ".c2ln"
	for name, token := range map[string]string{"saved": w.Credential(w.target...).Token, "expired": expired, "none": ""} {
		k.context(name, name, clusterAt(cluster.Server, cluster.CA))
		k.users += fmt.Sprintf("- {name: %s, user: {auth-provider: {name: oidc, config: {idp-issuer-url: %q, client-id: %s, idp-certificate-authority-data: %s, id-token: %q}}}}\n",
			name, w.provider.Issuer, openid.PublicClient, base64.StdEncoding.EncodeToString([]byte(w.ReadFile(w.provider.CAFile))), token)
	}
	w.WriteFile("~/.kube/config", k.String())
	result := w.Run("kube-cred", "adopt", "--verify")
	wantSaid(t, result.Stdout+result.Stderr, "same saved "+openid.Person, "unchecked expired its saved ID token has expired fix: .*kubectl", "unchecked none .* no ID token", "1 same, 0 different, 2 unchecked")
	wantAdopted(t, w.User, "saved")
	doctorSays(t, w.User, "--kube-context saved", 0, "user "+openid.Person)
}

func TestVerifyOpensABrowserOnlyWhenAsked(t *testing.T) {
	t.Parallel()
	w, kubelogin := plainAzureWorld(t), testbed.Tool(t, "azure", "kubelogin")
	cluster := testbed.SharedCluster(t, w.azure.Webhook())
	live, common := clusterAt(cluster.Server, cluster.CA), "args: [get-token, --server-id, "+fakeazure.ServerID+", --tenant-id, "+fakeazure.Tenant
	var k kubeconfigText
	k.both("app", live, kubelogin, common+", --login, spn, --client-id, "+azureApp+", --client-secret, "+azureSecret+"]")
	k.both("person", live, kubelogin, common+", --login, devicecode, --client-id, "+fakeazure.PublicClient+"]")
	w.WriteFile("~/.kube/config", k.String())

	result := w.Run("kube-cred", "adopt", "--verify", "--dry-run")
	wantSaid(t, result.Stdout, "same app "+azureApp, "unchecked person its plugin may open a browser.* add --login")
	if slices.ContainsFunc(w.azure.TakeGrants(), func(g fakeazure.Grant) bool { return g.Proof != "secret" }) || result.Code != 1 {
		t.Errorf("somebody was logged in, or the exit code is %d", result.Code)
	}
	if files := w.FilesHolding(azureSecret); len(files) != 1 {
		t.Errorf("after a dry run, the secret is in %q", files)
	}
	w.MustFail(2, []string{"adopt", "--verify", "--login"}, "needs a terminal")
	wantExit(t, w.OnTerminal("kube-cred", "adopt", "--verify", "--login"), 0, "verifying person", "changed 2 users", fakeazure.Person)
	wantAdopted(t, w.User, "app", "person")
}

func TestDoctorChecksEverything(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.credentials("[alice]\n" + w.keys("alice"))
	w.config("[sso-session work]\n" + ssoPortal + ssoProfile("sso", "dev", "sso_session = work\n"))
	cluster := testbed.SharedCluster(t, w.accessEntries())
	live := clusterAt(cluster.Server, cluster.CA)
	w.MustFail(2, []string{"doctor", "--all"}, "there are no targets")
	w.MustFail(2, []string{"doctor", "--all", "prod"}, "takes no target")

	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	w.WriteConfig("targets:\n  prod: {source: eks, cluster-name: demo, region: eu-west-1, profile: alice}\n")
	var k kubeconfigText
	k.both("good", live, "kube-cred", getToken("alice"))
	k.both("theirs", live, "aws", getToken("alice"))
	w.WriteFile("~/.kube/config", k.String())
	wantSaid(t, w.MustRun("kube-cred", "doctor", "--all"), `ok target prod 127.0.0.1:\d+ \S+:user/alice ok context good 127.0.0.1:\d+ \S+:user/alice skipped context theirs - \(it does not use`)

	k.both("sso-a", live, "kube-cred", getToken("sso"))
	k.both("sso-b", live, "kube-cred", getToken("sso"))
	k.both("untrusted", clusterAt(cluster.Server, testbed.NewCA(t).PEM), "kube-cred", getToken("alice"))
	w.WriteFile("~/.kube/config", k.String())
	doctorSays(t, w.User, "--all", 4, `failed context sso-a 127\S+ \(the login step failed\)`, `untrusted \S+ \(the TLS step failed\)`, `sso-a and 1 other profile sso has no SSO login`, "3 of 6 failed")

	for args, want := range map[string]string{
		"--all":               "prod ok  0 alice, good ok  0 alice, sso-a failed login 4 ., sso-b failed login 4 ., untrusted failed TLS 6 ., theirs skipped  0 .",
		"--kube-context good": "good ok  0 alice",
	} {
		var report struct {
			Checks []struct {
				Name, Result, Step, User string
				Problem                  struct{ Code int }
			}
		}
		fakecloud.Check(t, json.Unmarshal([]byte(w.Run("kube-cred", strings.Fields("doctor --json "+args)...).Stdout), &report))
		var rows []string
		for _, c := range report.Checks {
			rows = append(rows, fmt.Sprintf("%s %s %s %d %s", c.Name, c.Result, c.Step, c.Problem.Code, filepath.Base(c.User)))
		}
		if got := strings.Join(rows, ", "); got != want {
			t.Errorf("doctor --json %s: %s", args, got)
		}
	}
}
