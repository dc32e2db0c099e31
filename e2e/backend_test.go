//go:build unix

package e2e

import (
	"archive/zip"
	"encoding/base64"
	"io/fs"
	"net/http"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// backendPlan returns all that a saved plan holds, which a search of the zip file would miss.
func backendPlan(t *testing.T, path string) string {
	t.Helper()
	archive, err := zip.OpenReader(path)
	if err != nil {
		t.Fatal(err)
	}
	defer archive.Close()
	var all strings.Builder
	for _, file := range archive.File {
		content, err := fs.ReadFile(archive, file.Name)
		if err != nil {
			t.Fatal(err)
		}
		all.Write(content)
	}
	return all.String()
}

func TestBackendWithATokenFromKV(t *testing.T) {
	t.Parallel()
	vault := commonVault.Get(t)
	cluster := testbed.SharedCluster(t)
	cluster.MakeAdmin(t, cluster.ServiceAccount(t, "terraform"))
	token := cluster.Token(t, "terraform")
	const secret, state = "secret/data/clusters/state", "/api/v1/namespaces/default/secrets/tfstate-default-example"
	vault.PutKV(t, "clusters/state", testbed.Fields{
		"HOST": cluster.Server, "CLUSTER_CA_CERTIFICATE": base64.StdEncoding.EncodeToString([]byte(cluster.CA)), "k8s_sa_token": token,
	})
	front, vaultToken := vault.NewFront(t), vault.Token(t, vault.Policy(t, "read", secret))
	user := testbed.NewUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vaultToken)

	// The reads below are counted, so a slow machine must not reach a refresh.
	prepare := func(t *testing.T, flavor testbed.Flavor, example string) *testbed.Terraform {
		t.Helper()
		tf := user.In(t).Terraform(flavor, strings.ReplaceAll(t.Name(), "/", "-"))
		tf.CopyExample(example)
		tf.User.Setenv("KUBE_CRED_CONFIG", tf.User.WriteFile("kube-cred.yaml", tf.User.ReadFile("kube-cred.yaml")+"    refresh: 45m\n"))
		return tf
	}

	for flavor, example := range map[testbed.Flavor]string{
		testbed.TerraformLegacy: "backend", testbed.TerraformCurrent: "backend", testbed.OpenTofu: "backend", testbed.Terragrunt: "terragrunt",
	} {
		t.Run(string(flavor), func(t *testing.T) {
			tf := prepare(t, flavor, example)
			tf.User.MustRun("kube-cred", "kubeconfig", "state", "-o", "kubeconfig.yaml")
			plan := tf.User.Path("saved.plan")
			tf.MustRun("init")
			tf.MustRun("plan", "-out", plan)
			if output := tf.MustRun("apply", plan); !strings.Contains(output, "1 added") {
				t.Errorf("apply added nothing:\n%s", output)
			}
			saved := tf.MustRun("state", "pull")
			if !strings.Contains(saved, "hello from the kubernetes backend") {
				t.Error("the state lacks the resource")
			}
			if strings.Contains(saved+backendPlan(t, plan), token) {
				t.Error("the token is in the state or the plan")
			}
			cluster.Admin(t, http.MethodDelete, state, "") // which also shows that the state was there
		})
	}

	t.Run("a failure reaches the user with its fix", func(t *testing.T) {
		tf := prepare(t, testbed.TerraformCurrent, "backend")
		tf.User.MustRun("kube-cred", "kubeconfig", "state", "-o", "kubeconfig.yaml")
		tf.User.Unsetenv("VAULT_TOKEN")
		if result := tf.Run("init"); result.Code == 0 || !strings.Contains(result.Stderr, "run `vault login`") {
			t.Errorf("init: exit %d\n%s", result.Code, result.Stderr)
		}
	})

	vaultWantCount(t, "reads of the secret, one for each `kubeconfig` and none for Terraform", front.Count(secret), 5)
	for _, secret := range []string{token, base64.StdEncoding.EncodeToString([]byte(token)), vaultToken} {
		if files := user.FilesHolding(secret); len(files) > 0 {
			t.Errorf("a token is in %v", files)
		}
	}
}
