//go:build unix

package e2e

import (
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

// cloudImport imports an existing namespace with the example's configuration.
func cloudImport(t *testing.T, u *testbed.User, cluster *testbed.Cluster, example string) {
	t.Helper()
	cluster.Ensure(t, "/api/v1/namespaces", "app")
	tf := u.With("TF_VAR_host="+cluster.Server, "TF_VAR_certificate_authority_data="+base64.StdEncoding.EncodeToString([]byte(cluster.CA))).Terraform(testbed.TerraformCurrent, example)
	tf.CopyExample(example)
	tf.MustRun("init")
	tf.MustRun("import", "kubernetes_namespace_v1.app", "app")
	if state := tf.User.ReadFile("terraform.tfstate"); !strings.Contains(state, `"id": "app"`) {
		t.Error("the namespace is not in the state")
	}
	if files := slices.Concat(u.FilesHolding("k8s-aws-v1."), u.FilesHolding("ya29.")); len(files) > 0 {
		t.Errorf("a token is in %q", files)
	}
}

// cloudKubectl checks who kubectl is, with a kubeconfig from discovery.
func cloudKubectl(t *testing.T, u *testbed.User, target []string, want string) {
	t.Helper()
	kubeconfig := u.WriteFile("kubeconfig", u.MustRun("kube-cred", append([]string{"kubeconfig"}, target...)...))
	if got := u.MustRun(testbed.Tool(t, "main", "kubectl"), "--kubeconfig", kubeconfig, "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"); got != want {
		t.Errorf("kubectl is %q, want %s", got, want)
	}
}

func TestCloudErrorsQuoteNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "hunter2hunter2"
	u, aws, google := testbed.NewPlainUser(t), fakeaws.Start(t), fakegoogle.Start(t)
	u.SetPairs(append(aws.Env(), google.Env()...)...)
	leaky := u.WriteFile("leaky", "#!/bin/sh\necho $LEAK; echo $LEAK >&2; exit $STATUS\n")
	u.WriteFile("~/.aws/config", "[profile helper]\ncredential_process = "+leaky+" --password "+secret)
	u.SetPairs("LEAK="+secret, "STATUS=0", "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1")
	aws.AddKeys(fakeaws.Keys{ID: "ASIA1", Secret: "right", SessionToken: secret})
	role := aws.AddRole("r", fakeaws.Role{})

	const eks = "eks --cluster-name demo --region eu-west-1"
	mistyped := []string{"AWS_ACCESS_KEY_ID=ASIA1", "AWS_SECRET_ACCESS_KEY=wrong", "AWS_SESSION_TOKEN=" + secret}
	for _, row := range []struct {
		code int
		line string
		env  []string
	}{
		{1, eks + " --profile helper", nil},
		{4, eks + " --profile helper", []string{"STATUS=1"}},
		{4, eks + " --role-arn " + role, mistyped},
		{4, "kubeconfig " + eks, mistyped},
		{4, eks, []string{"AWS_ROLE_ARN=" + role, "AWS_WEB_IDENTITY_TOKEN_FILE=" + u.WriteFile("jwt", secret)}},
		{4, "gke", []string{"GOOGLE_CREDENTIALS=" + secret}},
		{2, "gke", []string{`GOOGLE_CREDENTIALS={"private_key":` + secret}},
		{4, "gke", []string{"GOOGLE_CREDENTIALS=" + google.ExternalFile(`{"executable":{"command":"`+leaky+`"}}`, "")}},
		{4, "kubeconfig gke --project p --location l --cluster c", []string{"GOOGLE_OAUTH_ACCESS_TOKEN=" + secret}},
	} {
		for _, mode := range []string{"KUBE_CRED_NO_DAEMON=", "KUBE_CRED_NO_DAEMON=1"} {
			result := u.With(append(row.env, mode)...).Run("kube-cred", strings.Fields(row.line)...)
			if strings.Contains(result.Stdout+result.Stderr, secret) {
				t.Fatalf("%s %s quotes the secret", mode, row.line)
			}
			if result.Code != row.code || !strings.Contains(result.Stderr, "hint: ") {
				t.Errorf("%s %s: exit %d, want %d and a hint\n%s", mode, row.line, result.Code, row.code, result.Stderr)
			}
		}
	}
	if strings.Contains(u.MustRun("kube-cred", "status", "--json"), secret) {
		t.Error("status quotes the secret")
	}
	for _, path := range u.FilesHolding(secret) {
		if strings.HasPrefix(path, u.RuntimeDir) {
			t.Errorf("%s holds the secret", path)
		}
	}
}
