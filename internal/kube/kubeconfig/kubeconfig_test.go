package kubeconfig

import (
	"encoding/base64"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/kube"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const (
	certificate = "-----BEGIN CERTIFICATE-----\nMAA=\n-----END CERTIFICATE-----\n"

	usersFile = `# my clusters
apiVersion: v1
kind: Config
current-context: home
preferences:
  colors: true
clusters:
- name: home
  cluster:
    server: https://home.example.com # the attic
contexts:
- name: home
  context:
    cluster: home
    user: zoë
users:
- name: zoë
  user:
    token: hunter2
- name: aws
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: /usr/local/bin/aws # v2
      args: [--region, eu-west-1, eks, get-token, --cluster-name, "007"]
      env:
      - name: AWS_PROFILE
        value: "012345678901"
`
)

func asSaved() map[string]string {
	return map[string]string{
		"clean":           usersFile,
		"CRLF":            strings.ReplaceAll(usersFile, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(usersFile, "\n", "\r"),
		"BOM":             "\ufeff" + usersFile,
		"trailing spaces": strings.ReplaceAll(usersFile, "\n", "  \n"),
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func save(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "config")
	must(t, os.WriteFile(path, []byte(text), 0o640))
	return path
}

func textOf(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

// asKubectl parses a file with kubectl's own loader.
func asKubectl(t *testing.T, path string) *clientapi.Config {
	t.Helper()
	config, err := clientcmd.Load([]byte(textOf(t, path)))
	must(t, err)
	return config
}

func entry(name string, args ...string) Entry {
	return Entry{Name: name, Endpoint: kube.Endpoint{Server: "https://kube.example.com", CA: certificate}, Command: Command, Args: args}
}

func merge(t *testing.T, path string, entries []Entry) error {
	t.Helper()
	_, err := Merge(t.Context(), path, entries)
	return err
}

func TestTextStaysText(t *testing.T) {
	odd := []string{"no", "on", "y", "null", "~", "1.30", "007", "0x1f", "1e3", "12:30", "2026-01-02", "a: b", "- x", "#", "", " ", "two\nlines", "é", "*a", "{{x}}"}
	for _, name := range odd[:14] {
		path := save(t, "")
		must(t, Write(t.Context(), path, []Entry{entry(name, odd...)}))
		config := asKubectl(t, path)
		if user := config.AuthInfos[name]; config.CurrentContext != name || user == nil || !slices.Equal(user.Exec.Args, odd) {
			t.Errorf("%q came back changed:\n%s", name, textOf(t, path))
		}
	}
}

func TestSeveralEntriesHaveNoCurrentContext(t *testing.T) {
	path := save(t, "")
	must(t, Write(t.Context(), path, []Entry{entry("a", "get", "a"), entry("b", "get", "b")}))
	if config := asKubectl(t, path); config.CurrentContext != "" || len(config.Contexts) != 2 || !config.AuthInfos["b"].Exec.ProvideClusterInfo {
		t.Error(textOf(t, path))
	}
}

func TestMergeLosesNothing(t *testing.T) {
	for variant, text := range asSaved() {
		path := save(t, text)
		before := asKubectl(t, path)
		was, _ := os.Stat(path)
		must(t, merge(t, path, []Entry{entry("prod", "get", "prod")}))
		after, merged := asKubectl(t, path), textOf(t, path)
		if string(after.Clusters["prod"].CertificateAuthorityData) != certificate {
			t.Errorf("%s: the entry was not added", variant)
		}
		delete(after.Clusters, "prod")
		delete(after.AuthInfos, "prod")
		delete(after.Contexts, "prod")
		info, _ := os.Stat(path)
		if !reflect.DeepEqual(before, after) || !strings.Contains(merged, "# my clusters") || !strings.Contains(merged, "# the attic") || info.Mode() != was.Mode() {
			t.Errorf("%s: something was lost", variant)
		}
		if strings.Contains(merged, "\r\n") != (variant == "CRLF") {
			t.Errorf("%s: the line endings changed", variant)
		}
	}
}

func TestMergeUpdatesOnlyItsOwnEntries(t *testing.T) {
	path := save(t, usersFile)
	if err := merge(t, path, []Entry{entry("home")}); !fault.Is(err, fault.Usage) || textOf(t, path) != usersFile {
		t.Errorf("merging over another's context: %v", err)
	}
	if err := Write(t.Context(), path, []Entry{entry("prod")}); !fault.Is(err, fault.Usage) || textOf(t, path) != usersFile {
		t.Errorf("writing over another's users: %v", err)
	}

	must(t, merge(t, path, []Entry{entry("prod", "get", "old")}))
	must(t, os.WriteFile(path, []byte(strings.Replace(textOf(t, path), "    user: prod\n", "    user: prod\n    namespace: mine\n", 1)), 0o600))
	moved := entry("prod", "get", "old")
	moved.Exact = true
	moved.Endpoint = kube.Endpoint{Server: "https://public.example.com"}
	must(t, merge(t, path, []Entry{moved}))
	config := asKubectl(t, path)
	if cluster := config.Clusters["prod"]; len(config.Contexts) != 2 || config.Contexts["prod"].Namespace != "mine" ||
		cluster.Server != moved.Endpoint.Server || cluster.CertificateAuthorityData != nil {
		t.Error("the second merge did not update the first in place")
	}
}

func TestMergeKeepsTheUsersAdditions(t *testing.T) {
	ours := entry("prod", "get", "prod")
	ours.Env, ours.Unset = []Variable{{Name: "PINNED", Value: "new"}}, []string{"STALE"}
	theirs := ours
	theirs.Endpoint.Namespace, theirs.Endpoint.ProxyURL = "mine", "socks5://bastion"
	theirs.Env = []Variable{{Name: "PINNED", Value: "old"}, {Name: "MINE", Value: "kept"}, {Name: "STALE", Value: "old"}}
	text, err := Generate([]Entry{theirs})
	must(t, err)
	first, second := save(t, ""), save(t, string(text))
	t.Setenv("KUBECONFIG", first+string(os.PathListSeparator)+second)
	for _, path := range []string{first, second} { // the first then hides the second
		must(t, merge(t, path, []Entry{ours}))
		config := asKubectl(t, path)
		if config.Contexts["prod"].Namespace != "mine" || config.Clusters["prod"].ProxyURL != "socks5://bastion" ||
			!slices.Equal(config.AuthInfos["prod"].Exec.Env, []clientapi.ExecEnvVar{{Name: "MINE", Value: "kept"}, {Name: "PINNED", Value: "new"}}) {
			t.Error(textOf(t, path))
		}
	}
}

func TestConcurrentMergesThroughALink(t *testing.T) {
	file := save(t, `{"apiVersion":"v1","kind":"Config","users":[{"name":"no","user":{"token":"on"}}],"clusters":null}`)
	link := filepath.Join(t.TempDir(), "link")
	testbed.Symlink(t, file, link)
	var merging sync.WaitGroup
	for i := range 10 {
		merging.Go(func() {
			if err := merge(t, link, []Entry{entry(strconv.Itoa(i))}); err != nil {
				t.Error(err)
			}
		})
	}
	merging.Wait()
	if config := asKubectl(t, file); len(config.Contexts) != 10 || config.AuthInfos["no"].Token != "on" {
		t.Errorf("%d contexts of 10", len(config.Contexts))
	}
}

func TestABrokenFileIsNamedAndLeftAlone(t *testing.T) {
	const broken = "users:\n- name: a\n  user: {token: hunter2\n"
	path := save(t, broken)
	if err := merge(t, path, []Entry{entry("prod")}); err == nil || !strings.Contains(err.Error(), path) || strings.Contains(err.Error(), "hunter2") || textOf(t, path) != broken {
		t.Errorf("err = %v", err)
	}
}

func TestExtract(t *testing.T) {
	with := func(cluster, user string) []byte {
		return []byte("contexts: [{name: c, context: {cluster: k, user: u}}]\nclusters: [{name: k, cluster: {" + cluster + "}}]\nusers: [{name: u, user: {" + user + "}}]\n")
	}
	files := func(path string) ([]byte, error) {
		return []byte(map[string]string{"ca": strings.ReplaceAll(certificate, "\n", " \r\n"), "token": "from-file\r\n"}[path]), nil
	}
	got, err := Extract(with("server: https://k, certificate-authority: ca", "token: inline, tokenFile: token"), "", files)
	if err != nil || got.Token != "from-file" || got.Endpoint != (kube.Endpoint{Server: "https://k", CA: certificate}) || !got.Stored {
		t.Errorf("files: %v, %+v", err, got.Endpoint)
	}
	got, err = Extract(with("server: https://k, insecure-skip-tls-verify: true", "token: t"), "", nil)
	if err != nil || got.EndpointProblem == nil {
		t.Errorf("an unverified cluster: %v", err)
	}
	for user, code := range map[string]fault.Code{
		"exec: {command: hunter2}": fault.Refused, "auth-provider: {name: oidc}": fault.Refused, "token: hunter2, as: admin": fault.Refused,
		"tokenFile: /etc/token": fault.Refused, "username: u, password: hunter2": fault.NotFound, "token: [hunter2]": fault.Usage,
		"client-certificate-data: " + base64.StdEncoding.EncodeToString([]byte(certificate)): fault.Usage,
	} {
		if _, err := Extract(with("", user), "", nil); !fault.Is(err, code) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want code %d", user, err, code)
		}
	}
	if _, err := Extract([]byte(strings.Replace(string(with("", "token: t")), "name: c", "name: e\u0301", 1)), "é", nil); err != nil {
		t.Errorf("a decomposed accent: %v", err)
	}
	for text, says := range map[string]string{"users:\n\t- hunter2": "line 2: found character", "users: *hunter2": "no anchor", "users: !!int hunter2": "", "{[hunter2]: x}": "", "a: &hunter2 [*hunter2]": ""} {
		if _, err := Extract([]byte(text), "", nil); !fault.Is(err, fault.Usage) || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: %v", text, err)
		}
	}
	if _, err := Extract([]byte(usersFile), "hom", nil); !fault.Is(err, fault.NotFound) || fault.From(err).Hint != "did you mean home?" {
		t.Errorf("an unknown context: %v", err)
	}
}
