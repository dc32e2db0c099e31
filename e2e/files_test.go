//go:build unix

package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

const (
	adminKubeconfig = "users:\n- name: admin\n  user:\n    token: only-copy\n"
	awsUser         = "- name: aws\n  user:\n    exec:\n      apiVersion: client.authentication.k8s.io/v1beta1\n      command: aws\n      args: [eks, get-token, --cluster-name, demo]\n"
)

// writing returns the arguments that write a context, with no login or server.
func writing(name, file string, more ...string) []string {
	return append([]string{"kubeconfig", "vault-oidc", "--role", name, "--server", "https://" + name + ".example.com", "--name", name, "-o", file}, more...)
}

// asKubectl parses a file with kubectl's own loader.
func asKubectl(t *testing.T, u *testbed.User, path string) *clientapi.Config {
	t.Helper()
	config, err := clientcmd.Load([]byte(u.ReadFile(path)))
	if err != nil {
		t.Fatalf("kubectl cannot read %s: %v", path, err)
	}
	return config
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, _ := os.ReadDir(dir)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

// withMounts runs a script whose mounts are its own, and end with it.
func withMounts(t *testing.T, u *testbed.User, script string) testbed.Result {
	t.Helper()
	unshare, mount := exec.Command("unshare").Path, exec.Command("mount").Path
	if exec.Command(unshare, "-rm", mount, "-t", "tmpfs", "none", t.TempDir()).Run() != nil {
		t.Skip("this system gives a test no mount namespace")
	}
	return u.With("KUBE_CRED_NO_DAEMON=1", "MOUNT="+mount).Run(unshare, "-rm", "sh", "-ec", script)
}

func TestOutReplacesNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	ours := u.MustRun("kube-cred", writing("old", "-")...)
	for name, text := range map[string]string{
		"a tab":                   strings.Replace(adminKubeconfig, "  user", "\tuser", 1),
		"a second document":       ours + "---\n" + adminKubeconfig,
		"a third document":        ours + "---\n---\n" + adminKubeconfig,
		"a user behind a merge":   "x: &x\n  " + strings.ReplaceAll(adminKubeconfig, "\n", "\n  ") + "\n<<: *x\n",
		"another kind of YAML":    "replicas: 3\n",
		"a private key":           "-----BEGIN PRIVATE KEY-----\nonly-copy\n",
		"a cluster":               "clusters:\n- name: home\n  cluster: {server: 'https://home'}\n",
		"a context":               strings.Replace(ours, "contexts:\n", "contexts:\n- {name: mine, context: {cluster: old, user: old}}\n", 1),
		"an adopted user":         "users:\n" + strings.Replace(awsUser, "command: aws", "command: kube-cred", 1),
		"a token beside the exec": strings.Replace(ours, "    exec:", "    token: only-copy\n    exec:", 1),
		"a variable":              strings.Replace(ours, "      command:", "      env: [{name: A, value: only-copy}]\n      command:", 1),
		"a comment":               "# the password is only-copy\n" + ours,
	} {
		u.WriteFile("config", text)
		if result := u.Run("kube-cred", writing("old", "config")...); result.Code != 2 || u.ReadFile("config") != text || strings.Contains(result.Stderr, "only-copy") {
			t.Errorf("over %s: exit %d\n%s", name, result.Code, result.Stderr)
		}
	}
	text := u.ReadFile(u.WriteFile("config", adminKubeconfig+"---\n---\n"+adminKubeconfig))
	if u.Run("kube-cred", writing("new", "config", "--merge")...).Code != 2 || u.ReadFile("config") != text {
		t.Error("a merge dropped the third document")
	}
}

func TestOutReplacesItsOwnFileAfterKubectlSavedIt(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	u.MustRun("kube-cred", writing("prod", "config")...)
	u.MustRun(testbed.Tool(t, "main", "kubectl"), "--kubeconfig", "config", "config", "set-context", "prod", "--namespace", "mine")
	for _, step := range []struct{ flags, want string }{{"", "mine"}, {"--merge", "mine"}, {"--merge --context-namespace team", "team"}, {"--context-namespace other", "other"}} {
		u.MustRun("kube-cred", writing("prod", "config", strings.Fields(step.flags)...)...)
		if got := asKubectl(t, u, "config").Contexts["prod"].Namespace; got != step.want {
			t.Errorf("after %q, the namespace is %q, want %s", step.flags, got, step.want)
		}
	}
}

func TestOutToStdoutKeepsWhatTheShellAppendsTo(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	u.WriteFile("log", "earlier\n")
	u.MustRun("sh", "-c", "kube-cred "+strings.Join(writing("prod", "/dev/stdout"), " ")+" >> log")
	if text := u.ReadFile("log"); !strings.HasPrefix(text, "earlier\napiVersion") {
		t.Errorf("the log is now %.30q", text)
	}
}

func TestAFullDiskLeavesNoHalfFile(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	pages := strings.Repeat("# padding\n", 2*os.Getpagesize()/10-30) + adminKubeconfig + awsUser
	u.WriteFile("original", pages)
	result := withMounts(t, u, fmt.Sprintf(`mkdir disk; $MOUNT -t tmpfs -o size=%d none disk; cp original disk/config
		kube-cred adopt --kubeconfig disk/config || echo refused
		ln disk/config disk/link; head -c %d /dev/zero > disk/filler
		kube-cred %s || echo refused
		cmp original disk/config; ls -A disk`, 3*os.Getpagesize(), os.Getpagesize(), strings.Join(writing("prod", "disk/config", "--merge"), " ")))
	if result.Stdout != "refused\nrefused\nconfig\nfiller\nlink\n" || strings.Count(result.Stderr, "free some space") != 2 {
		t.Errorf("%s%s", result.Stdout, result.Stderr)
	}
}

func TestAFullDiskIsNamedWhenTheGatewaysCACannotBeSaved(t *testing.T) {
	t.Parallel()
	result := withMounts(t, testbed.NewPlainUser(t), fmt.Sprintf(`mkdir disk; $MOUNT -t tmpfs -o size=%d none disk; head -c %[1]d /dev/zero > disk/filler
		HOME=$PWD/disk kube-cred gateway init || echo refused`, os.Getpagesize()))
	if result.Stdout != "refused\n" || !strings.Contains(result.Stderr, "free some space") {
		t.Errorf("%s%s", result.Stdout, result.Stderr)
	}
}

func TestABindMountedKubeconfigIsChanged(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	u.WriteFile("host/config", adminKubeconfig+awsUser)
	u.WriteFile("box/config", "")
	result := withMounts(t, u, "$MOUNT --bind host/config box/config; kube-cred adopt --kubeconfig box/config; kube-cred "+strings.Join(writing("prod", "box/config", "--merge"), " "))
	if config := asKubectl(t, u, "host/config"); result.Code != 0 || len(config.AuthInfos) != 3 || config.AuthInfos["aws"].Exec.Command != "kube-cred" {
		t.Errorf("exit %d, %d users\n%s", result.Code, len(config.AuthInfos), result.Stderr)
	}
	wantFiles(t, u.Path("box"), "config", "config.before-kube-cred")
}

func TestAWritableFileInAReadOnlyDirectoryIsChanged(t *testing.T) {
	t.Parallel()
	uid := os.Geteuid()
	if uid == 0 { // whom no mode stops
		uid = 4321
	}
	u := testbed.NewUserWithUID(t, uid)
	path := u.WriteFile("sealed/config", adminKubeconfig+awsUser)
	u.MustRun("chmod", "555", "sealed")
	t.Cleanup(func() { _ = os.Chmod(filepath.Dir(path), 0o700) })
	u.MustRun("kube-cred", writing("prod", path, "--merge")...)
	if output := u.MustRun("kube-cred", "adopt", "--kubeconfig", path); !strings.Contains(output, "the original is "+u.Home+"/.local/state/kube-cred/") {
		t.Errorf("adopt said:\n%s", output)
	}
	u.MustRun("kube-cred", "adopt", "--undo", "--kubeconfig", path)
	if users := asKubectl(t, u, path).AuthInfos; len(users) != 3 || users["aws"].Exec.Command != "aws" {
		t.Error("the merge or the undo is missing")
	}
	wantFiles(t, u.Getenv("TMPDIR"))
}

func TestConcurrentMergesUnderEveryName(t *testing.T) {
	t.Parallel()
	for _, names := range [][]string{{"real/config", "link", "sub/../config", "~/.kube/config"}, {"real/config", "hard"}} {
		u := testbed.NewPlainUser(t)
		u.WriteFile("real/config", adminKubeconfig)
		u.MustRun("sh", "-ec", `mkdir real/sub ~/.kube; ln -s real/config link; ln -s real/sub sub; ln -s "$PWD/link" ~/.kube/config`)
		if slices.Contains(names, "hard") {
			u.MustRun("ln", "real/config", "hard")
		}
		var merging sync.WaitGroup
		for i := range 12 {
			merging.Go(func() {
				if result := u.Run("kube-cred", writing(fmt.Sprint("c", i), names[i%len(names)], "--merge")...); result.Code != 0 {
					t.Error(result.Stderr)
				}
			})
		}
		merging.Wait()
		for _, name := range []string{names[0], names[1]} {
			if got := len(asKubectl(t, u, name).AuthInfos); got != 13 {
				t.Errorf("%s has %d users of 13", name, got)
			}
		}
		wantFiles(t, u.Path("real"), "config", "sub")
	}
}

func TestKubectlsLockIsHonouredUnderItsOwnName(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	u.MustRun("kube-cred", writing("old", "config")...)
	u.MustRun("sh", "-ec", `mkdir ~/.kube; ln -s "$PWD/config" ~/.kube/config`)
	for _, flags := range [][]string{nil, {"--merge"}} {
		lock, before := u.WriteFile("~/.kube/config.lock", ""), u.ReadFile("config")
		editor := u.Start("kube-cred", writing(fmt.Sprint("new", len(flags)), "config", flags...)...)
		if time.Sleep(time.Second); u.ReadFile("config") != before {
			t.Errorf("%q: the file was changed under kubectl's lock", flags)
		}
		if _ = os.Remove(lock); editor.Wait().Code != 0 || u.ReadFile("config") == before {
			t.Errorf("%q: the file was not changed afterwards", flags)
		}
	}
}

func TestASignalLeavesNoLockAndNoHalfFile(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	var large strings.Builder
	large.WriteString(adminKubeconfig)
	for i := range 2000 { // so that the edit takes a while
		fmt.Fprintf(&large, "- {name: u%d, user: {token: t}}\n", i)
	}
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGKILL} {
		for caught, tries := false, 0; !caught; tries++ {
			if tries == 20 {
				t.Fatalf("%v: no edit was caught under way", signal)
			}
			u.WriteFile("config", large.String())
			editor := u.Start("kube-cred", writing("prod", "config", "--merge")...)
			for !caught && editor.Running() {
				info, err := os.Stat(u.Path("config.lock"))
				caught = err == nil && (info.Size() > 0 || signal != syscall.SIGKILL)
				time.Sleep(200 * time.Microsecond)
			}
			editor.Signal(signal)
			if result := editor.Wait(); result.Code > 0 {
				t.Fatalf("%v: %s", signal, result.Stderr)
			}
		}
		if signal == syscall.SIGKILL { // the next edit clears up
			u.MustRun("kube-cred", writing("prod", "config", "--merge")...)
		}
		if users := asKubectl(t, u, "config").AuthInfos; len(users) < 2001 {
			t.Errorf("%v: %d users are left", signal, len(users))
		}
		wantFiles(t, u.Dir, "config")
	}
}

func TestAnEditChangesNoEntryThatSharesItsNodes(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t)
	u.WriteFile("config", `users:
- name: aws
  user:
    exec: &shared
      apiVersion: client.authentication.k8s.io/v1beta1
      command: &program aws
      args: [eks, get-token, --cluster-name, demo]
- name: merged
  user:
    exec: {<<: *shared, args: [ssm, get-parameter]}
- name: aliased
  user:
    exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: *program, args: [s3, cp]}
- name: inherits
  user:
    exec: {<<: *shared, env: [{name: AWS_PROFILE, value: other}]}
`)
	u.MustRun("kube-cred", "adopt", "--kubeconfig", "config")
	for name, want := range map[string]string{"aws": "kube-cred", "merged": "aws", "aliased": "aws", "inherits": "kube-cred"} {
		if got := asKubectl(t, u, "config").AuthInfos[name].Exec.Command; got != want {
			t.Errorf("%s runs %s, want %s", name, got, want)
		}
	}

	ours := u.MustRun("kube-cred", writing("prod", "-")...)
	u.WriteFile("config", strings.NewReplacer("  cluster:\n", "  cluster: &way\n", "users:\n", "- {name: copy, cluster: *way}\nusers:\n").Replace(ours))
	u.MustRun("kube-cred", writing("prod", "config", "--merge", "--tls-server-name", "inner")...)
	if clusters := asKubectl(t, u, "config").Clusters; clusters["prod"].TLSServerName != "inner" || clusters["copy"].TLSServerName != "" {
		t.Error("the merge missed its cluster, or changed another")
	}
}

func TestAMergeHidesNothingInKubectlsOtherFiles(t *testing.T) {
	t.Parallel()
	u := testbed.NewPlainUser(t).With("KUBECONFIG=first:second")
	u.WriteFile("second", adminKubeconfig+"current-context: home\n")
	u.MustFail(2, writing("admin", "first", "--merge"), "second already has")
	if u.MustRun("kube-cred", writing("prod", "first", "--merge")...); asKubectl(t, u, "first").CurrentContext != "" {
		t.Error("kubectl's current context changed")
	}
}

func TestSchemaReplacesOnlyASchema(t *testing.T) {
	t.Parallel()
	u, cluster := testbed.NewUser(t), testbed.SharedCluster(t)
	admin := u.ReadFile(cluster.AdminKubeconfig)
	u.WriteFile("admin.yaml", admin)
	u.WriteFile("schema.json", `{"kubeCredSchema": 1, "cut short`)
	u.MustRun("kube-cred", "schema", "file", "--path", "admin.yaml", "-o", "schema.json")
	if u.MustFail(2, []string{"schema", "file", "--path", "admin.yaml", "-o", "admin.yaml"}, "would be lost"); u.ReadFile("admin.yaml") != admin {
		t.Error("the kubeconfig was replaced")
	}
}
