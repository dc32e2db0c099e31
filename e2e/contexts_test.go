//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const secondAccount = "444455556666"

// twoAccounts has the profiles a1 and a2, each with a cluster named main that
// answers with the token that it was sent.
func twoAccounts(t *testing.T) (w awsWorld, second fakeaws.Keys) {
	t.Helper()
	w = plainAWSWorld(t)
	second = fakeaws.Keys{ID: "AKIASECONDACCOUNT", Secret: "second", ARN: "arn:aws:iam::" + secondAccount + ":user/bob"}
	w.aws.AddKeys(second)
	w.credentials("[default]\n" + w.keys("nobody") + "[a1]\n" + w.keys("alice") + "[a2]\n" + second.INI())
	w.config("[default]\nregion = us-east-2\n[profile a1]\nregion = eu-west-1\n[profile a2]\nregion = eu-west-1\n")
	for _, account := range []string{fakeaws.Account, secondAccount} {
		w.makeCluster(account)
	}
	return w, second
}

func (w awsWorld) makeCluster(account string) (server string) {
	server, ca := bearerEcho(w.t)
	w.aws.SetCluster("eu-west-1", "main", fakeaws.Cluster{Status: "ACTIVE", Server: server, CA: ca, Account: account})
	return server
}

// signerOf returns whom a token is for.
func (w awsWorld) signerOf(token string) string {
	w.t.Helper()
	signer, err := w.aws.Verify(token, "aws", "main")
	if err != nil {
		w.t.Fatal(err)
	}
	return signer.ARN[strings.LastIndex(signer.ARN, "/")+1:]
}

var mergeMain = strings.Fields("kubeconfig eks --cluster-name main --merge")

func TestAMergedContextMeansTheSameInAnotherShell(t *testing.T) {
	t.Parallel()
	w, second := twoAccounts(t)
	kubectl := testbed.Tool(t, "main", "kubectl")
	w.With("AWS_PROFILE=a1").MustRun("kube-cred", mergeMain...)
	for _, shell := range []*testbed.User{w.User, w.With("AWS_PROFILE=a2", "AWS_REGION=ap-south-1")} {
		token := shell.MustRun(kubectl, "get", "--raw", "/")
		if url, _ := fakeaws.TokenURL(token); w.signerOf(token) != "alice" || !strings.Contains(url.Host, "eu-west-1") {
			t.Errorf("kubectl is %s at %s", w.signerOf(token), url.Host)
		}
	}
	// As with the AWS CLI, exported keys win. They cannot lead to another account.
	if got := w.signerOf(w.With(w.aws.AddUser("carol").Env()...).MustRun(kubectl, "get", "--raw", "/")); got != "carol" {
		t.Errorf("with exported keys, kubectl is %s", got)
	}
	if result := w.With(second.Env()...).Run(kubectl, "get", "--raw", "/"); !strings.Contains(result.Stderr, "exit code 5") {
		t.Errorf("with another account's keys: %s", result.Stderr)
	}
}

func TestAProfileThatLostToExportedKeysIsNotRecorded(t *testing.T) {
	t.Parallel()
	w, second := twoAccounts(t)
	result := w.With(append(second.Env(), "AWS_PROFILE=a1")...).Run("kube-cred", mergeMain...)
	if text := w.ReadFile("~/.kube/config"); strings.Contains(text, "a1\n") || !strings.Contains(text, secondAccount) || !strings.Contains(result.Stderr, "exported AWS keys") {
		t.Errorf("%s\n%s", result.Stderr, text)
	}
}

func TestCommittedOutputNamesTheClusterAndNoProfile(t *testing.T) {
	t.Parallel()
	w, _ := twoAccounts(t)
	w.Setenv("AWS_PROFILE", "a1")
	w.WriteConfig("targets:\n  prod: {source: eks, cluster-name: main}\n")
	for line, want := range map[string][]string{
		"kubeconfig eks --cluster-name main": {"- --region\n      - eu-west-1\n      - --account\n      - \"" + fakeaws.Account},
		"terraform eks --cluster-name main":  {`"--region", "eu-west-1", "--account", "` + fakeaws.Account},
		"kubeconfig prod":                    {"- prod\n      env:\n      - name: AWS_REGION\n        value: eu-west-1", "add `account: " + fakeaws.Account},
		"terraform prod":                     {`["get", "prod"]`, `AWS_REGION`, `"eu-west-1"`},
	} {
		result := w.Run("kube-cred", strings.Fields(line)...)
		if output := result.Stdout + result.Stderr; strings.Contains(output, "AWS_PROFILE") || slices.ContainsFunc(want, func(part string) bool { return !strings.Contains(output, part) }) {
			t.Errorf("%s:\n%s", line, output)
		}
	}
}

func TestOneClusterNameInTwoAccounts(t *testing.T) {
	t.Parallel()
	w, _ := twoAccounts(t)
	a1, a2 := w.With("AWS_PROFILE=a1"), w.With("AWS_PROFILE=a2")
	wantContexts := func(want map[string]string) {
		t.Helper()
		if got := slices.Collect(maps.Keys(asKubectl(t, w.User, "~/.kube/config").Contexts)); len(got) != len(want) {
			t.Fatalf("the contexts are %q", got)
		}
		for name, user := range want {
			if got := w.signerOf(w.MustRun(testbed.Tool(t, "main", "kubectl"), "--context", name, "get", "--raw", "/")); got != user {
				t.Errorf("%s is %s's, want %s's", name, got, user)
			}
		}
	}
	a1.MustRun("kube-cred", mergeMain...)
	a2.MustRun("kube-cred", mergeMain...)
	rebuilt := w.makeCluster(secondAccount)
	if report := w.Run("kube-cred", "doctor", "--kube-context", "eks-main-"+secondAccount).Stdout; !strings.Contains(report, rebuilt) {
		t.Errorf("doctor does not say where the cluster has gone:\n%s", report)
	}
	a2.MustRun("kube-cred", mergeMain...)
	a1.MustRun("kube-cred", mergeMain...)
	wantContexts(map[string]string{"eks-main": "alice", "eks-main-" + secondAccount: "bob"})
	if asKubectl(t, w.User, "~/.kube/config").Clusters["eks-main-"+secondAccount].Server != rebuilt {
		t.Error("a cluster that was made anew was not followed")
	}
	a2.MustFail(2, append(slices.Clone(mergeMain), "--name", "eks-main"), "is for another cluster", "--replace")
	a2.MustRun("kube-cred", append(slices.Clone(mergeMain), "--replace")...)
	wantContexts(map[string]string{"eks-main": "bob", "eks-main-" + secondAccount: "bob"})
}

func TestAMergeRecordsWhatElseTheShellChose(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	server, ca := bearerEcho(t)
	u.WriteFile("work/k3s.yaml", testbed.Kubeconfig(server, ca, testbed.Credential{Token: "from-file"}))
	u.WriteFile("work/team.yaml", "targets:\n  team: {source: file, path: k3s.yaml}\n")
	shell := u.With("KUBE_CRED_CONFIG=team.yaml", "VAULT_ADDR=https://vault.example.com")
	shell.Dir += "/work"
	for _, line := range []string{"team", "team --config team.yaml --name flagged", "file --path k3s.yaml --name inline"} {
		shell.MustRun("kube-cred", strings.Fields("kubeconfig --merge "+line)...)
	}
	for _, context := range []string{"team", "flagged", "inline"} {
		if got := u.MustRun(testbed.Tool(t, "main", "kubectl"), "--context", context, "get", "--raw", "/"); got != "from-file" {
			t.Errorf("%s sent %s", context, got)
		}
	}

	shell.MustRun("kube-cred", "kubeconfig", "--merge", "vault-oidc", "--role", "r", "--server", "https://one.example.com", "--name", "v")
	if args := asKubectl(t, u, "~/.kube/config").AuthInfos["v"].Exec.Args; !slices.Contains(args, "https://vault.example.com") {
		t.Errorf("the arguments are %q", args)
	}
	shell.MustFail(2, strings.Fields("kubeconfig --merge vault-oidc --role r --server https://two.example.com --name v"), "is for another cluster")
}

// contextOf returns a kubeconfig with one context, cluster and user.
func contextOf(name, cluster, exec string) string {
	return fmt.Sprintf(`current-context: %[1]q
clusters: [{name: %[1]q, cluster: {%[2]s}}]
contexts: [{name: %[1]q, context: {cluster: %[1]q, user: %[1]q, namespace: team}}]
users: [{name: %[1]q, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: kube-cred, %[3]s}}}]
`, name, cluster, exec)
}

func TestEveryCommandTakesAContext(t *testing.T) {
	t.Parallel()
	const name = "arn:aws:eks:eu-west-1:" + fakeaws.Account + ":cluster/main"
	w, kubectl := newAWSWorld(t), testbed.Tool(t, "main", "kubectl")
	cluster := testbed.SharedCluster(t, w.aws.Webhook("main"))
	role := w.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true})
	cluster.MakeAdmin(t, role)
	w.credentials("[default]\n" + w.keys("nobody") + "[base]\n" + w.keys("alice"))
	w.config("[profile admin]\nsource_profile = base\nmfa_serial = phone\nrole_arn = " + role)
	w.WriteFile("~/.kube/ca.crt", cluster.CA)
	w.WriteFile("~/.kube/config", contextOf(name, "server: '"+cluster.Server+"', certificate-authority: ca.crt",
		"args: [--region, eu-west-1, eks, get-token, --cluster-name, main], env: [{name: AWS_PROFILE, value: admin}]"))
	w.Setenv("AWS_PROFILE", "default")
	wantState := func(want string) {
		t.Helper()
		if got := statesOf(t, w.User)["context "+name]; got != "eks "+want {
			t.Errorf("it is %q, want %s", got, want)
		}
	}

	wantState("needs-login")
	w.aws.SetMFACode("phone", "123456")
	login := w.OnTerminal("kube-cred", "login")
	login.Expect("MFA code for phone")
	if login.Type("123456\n"); login.Wait() != 0 {
		t.Fatal(login.Screen())
	}
	wantState("ready")
	whoami := []string{kubectl, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"}
	for _, command := range [][]string{
		whoami, {"kube-cred", "doctor"},
		append([]string{"kube-cred", "run", "--kube-context", name, "--"}, whoami...),
		append([]string{"kube-cred", "run", "--gateway", "--kube-context", name, "--"}, whoami...),
	} {
		if got := strings.Join(strings.Fields(w.MustRun(command[0], command[1:]...)), " "); !strings.Contains(got, role) {
			t.Errorf("%q: %s", command, got)
		}
	}
	if got := w.MustRun("kube-cred", "run", "--kube-context", name, "--", "sh", "-c", "echo $AWS_PROFILE; "+kubectl+" config view -o jsonpath={..namespace}"); got != "default\nteam" {
		t.Errorf("the command's own profile and namespace are %q", got)
	}

	cluster.Ensure(t, "/api/v1/namespaces", "app")
	tf := w.Terraform(testbed.TerraformCurrent, "module")
	blocks := w.MustRun("kube-cred", "terraform", "--kube-context", name)
	_, writeBackend, _ := strings.Cut(blocks, "#   ")
	writeBackend, _, _ = strings.Cut(writeBackend, "\n")
	tf.User.MustRun("sh", "-c", writeBackend)
	blocks = regexp.MustCompile(`(secret_suffix +=) "state"`).ReplaceAllString(blocks, `$1 "contexts"`) // the cluster is shared
	tf.User.WriteFile("main.tf", blocks+`resource "kubernetes_namespace_v1" "app" {}`)
	tf.MustRun("init")
	tf.MustRun("import", "kubernetes_namespace_v1.app", "app")

	w.MustRun("kube-cred", "forget", "--kube-context", name, "--logins")
	wantState("needs-login")
	if calls := w.aws.Calls("AssumeRole"); calls != 1 {
		t.Errorf("%d AssumeRole calls", calls)
	}
}

func TestLoginToAContextWarmsKubectlsOwnEntry(t *testing.T) {
	t.Parallel()
	server, ca := bearerEcho(t)
	for _, provides := range []string{"true", "false"} {
		u, kubectl := testbed.NewUser(t), testbed.Tool(t, "main", "kubectl")
		u.WriteFile("~/.kube/config", contextOf("c", "server: '"+server+"', certificate-authority: "+u.WriteFile("ca.crt", ca)+", extensions: [{name: client.authentication.k8s.io/exec, extension: {audience: a}}]",
			"args: [exec, --, "+u.WriteFile("token.sh", countingPlugin)+"], env: [{name: WHO, value: me}], provideClusterInfo: "+provides))
		before := statesOf(t, u)["context c"]
		u.MustRun("kube-cred", "login")
		if got, after := u.MustRun(kubectl, "get", "--raw", "/"), statesOf(t, u)["context c"]; got != "me-1" || before != "exec unknown" || after != "exec ready" {
			t.Errorf("provideClusterInfo %s: kubectl sent %s; it was %s, then %s", provides, got, before, after)
		}
	}
}

// statesOf returns "SOURCE STATE" by "KIND NAME".
func statesOf(t *testing.T, u *testbed.User) map[string]string {
	t.Helper()
	var listing struct {
		Targets []struct{ Name, Kind, Source, State string }
	}
	if err := json.Unmarshal([]byte(u.MustRun("kube-cred", "targets", "--json")), &listing); err != nil {
		t.Fatal(err)
	}
	states := map[string]string{}
	for _, row := range listing.Targets {
		states[row.Kind+" "+row.Name] = row.Source + " " + row.State
	}
	return states
}

func TestTargetsUsesNoNetworkHelperOrDaemon(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	trap := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s was called", r.Host) }))
	defer trap.Close()
	w.SetPairs("HTTPS_PROXY="+trap.URL, "HTTP_PROXY="+trap.URL, "AWS_ENDPOINT_URL="+trap.URL, "VAULT_ADDR="+trap.URL)
	var profiles strings.Builder
	for name, life := range map[string]time.Duration{"fresh": time.Hour, "ended": -time.Hour, "renewable": -time.Hour, "never": 0} {
		session := "https://" + name + ".example.com"
		fmt.Fprintf(&profiles, "[profile %s]\nsso_account_id = %s\nsso_role_name = r\nsso_region = eu-west-1\nsso_start_url = %s\n", name, fakeaws.Account, session)
		if name == "renewable" {
			session = name
			profiles.WriteString("sso_session = renewable\n[sso-session renewable]\nsso_region = eu-west-1\n")
		}
		if life != 0 {
			w.save(w.aws.SSOLogin(t, session, life))
		}
	}
	w.config(profiles.String() + "[profile helper]\ncredential_process = " + w.WriteFile("helper", countingPlugin))
	w.WriteConfig(`x-eks: &eks {source: eks, cluster-name: c, region: eu-west-1}
targets:
  fresh: {<<: *eks, profile: fresh}
  ended: {<<: *eks, profile: ended}
  renewable: {<<: *eks, profile: renewable}
  never: {<<: *eks, profile: never}
  helper: {<<: *eks, profile: helper}
  browser: {source: vault-oidc, role: r, auth: oidc}
  machine: {source: gke}
  absent: {source: file, path: absent.yaml}
  mistyped: {source: eks, clutser-name: c}
`)
	w.WriteFile("~/.kube/config", contextOf("c", "server: 'https://c'", "args: [get, fresh]"))
	want := map[string]string{
		"target fresh": "eks ready", "target ended": "eks needs-login", "target renewable": "eks unknown", "target never": "eks needs-login", "target helper": "eks unknown",
		"target browser": "vault-oidc needs-login", "target machine": "gke unknown", "target absent": "file broken", "target mistyped": " broken", "context c": "eks ready",
	}
	if got := statesOf(t, w.User); !maps.Equal(got, want) || w.Daemon().PID != 0 {
		t.Errorf("with no daemon: %q", got)
	}
	w.MustRun("kube-cred", "daemon", "start")
	if got := statesOf(t, w.User); !maps.Equal(got, want) {
		t.Errorf("with a daemon: %q", got)
	}
	wantFiles(t, w.Home, ".aws", ".config", ".kube")
}
