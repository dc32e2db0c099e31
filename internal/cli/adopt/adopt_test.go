package adopt

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/target"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const usersFile = `# my clusters
users:
- name: zoë
  user:
    token: hunter2
- name: aws
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: aws # v2
      args: [--region, eu-west-1, eks, get-token, --cluster-name, "007"]
      env:
      - name: AWS_PROFILE
        value: "012345678901"
`

func options(t *testing.T) Options {
	t.Helper()
	return Options{Sources: target.Sources(), Check: func([]string) error { return nil }, Program: "/bin/kube-cred", SecretDir: t.TempDir() + "/secrets"}
}

func save(t *testing.T, text string) string {
	t.Helper()
	return testbed.WriteFile(t, filepath.Join(t.TempDir(), "config"), text)
}

func asKubectl(t *testing.T, path string) *api.Config {
	t.Helper()
	config, err := clientcmd.Load([]byte(testbed.ReadFile(t, path)))
	if err != nil {
		t.Fatal(err)
	}
	return config
}

func succeeding(t *testing.T) func(Report, error) Report {
	t.Helper()
	return func(report Report, err error) Report {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return report
	}
}

func TestTwiceIsTheSameAsOnce(t *testing.T) {
	for variant, text := range map[string]string{
		"clean": usersFile, "CRLF": strings.ReplaceAll(usersFile, "\n", "\r\n"), "BOM": "\ufeff" + usersFile, "trailing spaces": strings.ReplaceAll(usersFile, "\n", "  \n"),
	} {
		path, o, ok := save(t, text), options(t), succeeding(t)
		want := asKubectl(t, path)
		want.AuthInfos["aws"].Exec.Command = "kube-cred"
		first := ok(o.File(t.Context(), path))
		adopted := testbed.ReadFile(t, path)
		if first.Backup != path+".before-kube-cred" || testbed.ReadFile(t, first.Backup) != text || !reflect.DeepEqual(asKubectl(t, path), want) || !strings.Contains(adopted, "# v2") {
			t.Errorf("%s: more than the command changed, or the original was not kept", variant)
		}
		if second := ok(o.File(t.Context(), path)); second.Backup != "" || testbed.ReadFile(t, path) != adopted {
			t.Errorf("%s: the second time: %+v", variant, second)
		}
		if ok(o.Undo(t.Context(), path)); !reflect.DeepEqual(asKubectl(t, path), asKubectl(t, first.Backup)) {
			t.Errorf("%s: it was not undone", variant)
		}
	}
}

func TestEarlierCopiesAndUsersThatCannotBeServedStay(t *testing.T) {
	path, o, ok := save(t, usersFile), options(t), succeeding(t)
	o.Check = func([]string) error { return errors.New("no") }
	if report := ok(o.File(t.Context(), path)); report.Users[1].LeftBecause == nil || testbed.ReadFile(t, path) != usersFile {
		t.Error("a refused command line was written")
	}
	older := testbed.WriteFile(t, path+".before-kube-cred", "older")
	if report := ok(options(t).File(t.Context(), path)); report.Backup != older+".2" || testbed.ReadFile(t, older) != "older" {
		t.Errorf("the backup is %s", report.Backup)
	}
}

// userCase is a user, and what it runs afterwards or part of why it was left alone.
type userCase struct {
	user, want string
	wrap       bool
}

// plugin takes a command line in which + is a space.
func plugin(line string, more ...string) string {
	words := strings.Fields(line)
	return "exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: '" + strings.ReplaceAll(words[0], "+", " ") + "', args: [" + strings.Join(words[1:], ", ") + "], " + strings.Join(more, "") + "}"
}

func gcp(config string) string { return "auth-provider: {name: gcp, config: {" + config + "}}" }

func TestWhatEachUserBecomesAndThatItIsUndone(t *testing.T) {
	for _, row := range append(systemCases(t), []userCase{
		{user: plugin("aws-iam-authenticator token -i name -r R -e E -s S --region eu --cache"), want: "kube-cred eks --cluster-name name --region eu --role-arn R --external-id E --session-name S"},
		{user: plugin("aws-iam-authenticator token", "env: [{name: DEFAULT_ROLE, value: R}, {name: KUBERNETES_AWS_AUTHENTICATOR_CLUSTER_ID, value: C}]"), want: "kube-cred eks --cluster-name C --role-arn R"},
		{user: plugin("aws-iam-authenticator token -i C --forward-session-name"), want: "no --forward-session-name"},
		{user: plugin("aws-iam-authenticator token --forward-session-name"), wrap: true, want: "kube-cred exec -- aws-iam-authenticator token --forward-session-name"},
		{user: plugin("/opt/aws eks get-token"), wrap: true, want: "/bin/kube-cred eks get-token"},
		{user: plugin("gke-gcloud-auth-plugin", "installHint: theirs"), want: "kube-cred gke --credentials gcloud"},
		{user: plugin("gke-gcloud-auth-plugin --impersonate_service_account=A"), want: "kube-cred gke --credentials gcloud --impersonate_service_account=A"},
		{user: plugin("gke-gcloud-auth-plugin --impersonate_service_account A --use_application_default_credentials"), want: "kube-cred gke --use_application_default_credentials"},
		{user: plugin("aws ssm get-parameter"), want: "no source replaces what it runs, aws; --wrap"},
		{user: plugin("aws-vault exec dev -- aws eks get-token"), wrap: true, want: "kube-cred exec -- aws-vault exec dev -- aws eks get-token"},
		{user: "exec: {apiVersion: client.authentication.k8s.io/v1alpha1, command: old}", wrap: true, want: "no source replaces"},
		{user: plugin("token.sh", "env: [{name: PLUGIN_USER, value: hunter2}]"), wrap: true, want: "its env has PLUGIN_USER, which kube-cred would withhold"},
		{user: "auth-provider: {name: gcp}", want: "/bin/kube-cred gke --credentials adc"},
		{user: gcp("cmd-path: /sdk/bin/gcloud, cmd-args: config config-helper --format=json, access-token: hunter2"), want: "/bin/kube-cred gke --credentials gcloud"},
		{user: gcp("cmd-path: gcloud config config-helper --account a@b --impersonate-service-account=c@d"), want: "/bin/kube-cred gke --credentials gcloud --account a@b --impersonate_service_account c@d"},
		{user: gcp("cmd-path: gcloud, cmd-args: config config-helper --configuration=work"), want: "may choose another identity"},
		{user: gcp("scopes: one"), want: "scopes of its own"},
		{user: "auth-provider: {name: openstack}", wrap: true, want: "no source replaces its auth-provider, openstack"},
		{user: "client-certificate: c.crt", want: "it has a client certificate"},
	}...) {
		path, o, ok := save(t, "users:\n- name: u\n  user:\n    "+row.user), options(t), succeeding(t)
		o.Wrap = row.wrap
		original := asKubectl(t, path)
		if reason := ok(o.File(t.Context(), path)).Users[0].LeftBecause; reason != nil {
			if !strings.Contains(reason.Error(), row.want) {
				t.Errorf("%s was left because %v, want %s", row.user, reason, row.want)
			}
		} else if exec := asKubectl(t, path).AuthInfos["u"].Exec; exec.Command+" "+strings.Join(exec.Args, " ") != strings.Replace(row.want, "DIR", filepath.Dir(path), 1) {
			t.Errorf("%s runs %s %q, want %s", row.user, exec.Command, exec.Args, row.want)
		}
		if ok(o.Undo(t.Context(), path)); !reflect.DeepEqual(asKubectl(t, path), original) {
			t.Errorf("%s was not undone:\n%s", row.user, testbed.ReadFile(t, path))
		}
	}
}

func TestASecretMovesToAPrivateFile(t *testing.T) {
	o, ok := options(t), succeeding(t)
	o.Sources = []sources.Definition{{Convert: func(user sources.KubeconfigUser) (*sources.Conversion, error) {
		secret := user.ProviderConfig["client-secret"] + strings.Join(user.Args, "")
		return &sources.Conversion{Args: []string{"example"}, Secrets: []sources.MovedSecret{{Flag: "secret-file", Value: secret}}}, nil
	}}}
	for secret, user := range map[string]string{"hunter1": "auth-provider: {name: p, config: {client-secret: hunter1}}", "hunter2": "exec: {command: p, args: [hunter2]}"} {
		path := save(t, "users:\n- name: u\n  user:\n    "+user)
		original, dry := asKubectl(t, path), o
		dry.DryRun = true
		before, _ := filepath.Glob(o.SecretDir + "/*")
		shown := ok(dry.File(t.Context(), path)).Users[0].Changes
		if after, _ := filepath.Glob(o.SecretDir + "/*"); !slices.Equal(before, after) {
			t.Error("a dry run saved the secret")
		}
		ok(o.File(t.Context(), path))
		args := asKubectl(t, path).AuthInfos["u"].Exec.Args
		if !testbed.IsPrivate(t, args[2]) || args[1] != "--secret-file" || testbed.ReadFile(t, args[2]) != secret || strings.Contains(testbed.ReadFile(t, path), "hunter") {
			t.Error("the secret did not move to a private file")
		}
		shown = append(shown, ok(o.Undo(t.Context(), path)).Users[0].Changes...)
		if slices.ContainsFunc(shown, func(c Change) bool { return strings.Contains(c.Before+c.After, "hunter") }) {
			t.Error("the secret is shown")
		}
		if !reflect.DeepEqual(asKubectl(t, path), original) {
			t.Error("it was not undone")
		}
	}
}

func TestUndoLeavesWhatItCannotVouchFor(t *testing.T) {
	for reason, upset := range map[string]func(path string){
		"have changed since": func(path string) {
			testbed.WriteFile(t, path, strings.Replace(testbed.ReadFile(t, path), `"007"`, `"008"`, 1))
		},
		"no backup has it": func(path string) { _ = os.Remove(path + ".before-kube-cred") },
		"cannot be read": func(path string) {
			testbed.WriteFile(t, path+".before-kube-cred", "users: [cut short")
		},
	} {
		path, o, ok := save(t, usersFile), options(t), succeeding(t)
		ok(o.File(t.Context(), path))
		upset(path)
		before := testbed.ReadFile(t, path)
		if got := ok(o.Undo(t.Context(), path)).Users[1].LeftBecause; got == nil || !strings.Contains(got.Error(), reason) || testbed.ReadFile(t, path) != before {
			t.Errorf("left because %v, want %s", got, reason)
		}
	}
}
