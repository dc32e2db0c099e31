//go:build unix

package e2e

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestProvidersShareOneLease(t *testing.T) {
	t.Parallel()
	kubectl := testbed.Tool(t, "main", "kubectl")
	vault := testbed.StartVault(t, testbed.VaultOptions{})
	cluster := testbed.SharedCluster(t)
	vault.ConnectCluster(t, cluster)
	username := vault.KubernetesRole(t, cluster, "deployer")
	vault.Write(t, "kubernetes/roles/deployer", testbed.Fields{"token_default_ttl": "1h"}) // a slow machine must not reach a refresh
	cluster.MakeAdmin(t, username)
	const role = "kubernetes/creds/deployer"
	user := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.Token(t, vault.Policy(t, "update", role)),
		"KUBE_CRED_CONFIG="+testbed.Root()+"/examples/providers/kube-cred.yaml", "TF_VAR_host="+cluster.Server, "TF_VAR_ca_file="+cluster.CAFile)

	// The legacy tool set has the kubernetes provider 2.20.0, and no helm provider.
	for flavor, namespace := range map[testbed.Flavor]string{testbed.TerraformLegacy: "legacy", testbed.TerraformCurrent: "current"} {
		t.Run(string(flavor), func(t *testing.T) {
			tf := user.In(t).Terraform(flavor, namespace)
			tf.CopyExample("providers")
			tf.User.WriteFile("main.tf", strings.Replace(tf.User.ReadFile("main.tf"), `name   = "app"`, `name   = "`+namespace+`"`, 1))
			configMaps := []string{"settings", "hello"}
			if flavor == testbed.TerraformLegacy {
				configMaps = configMaps[:1]
				if err := os.Remove(tf.User.Path("helm.tf")); err != nil {
					t.Fatal(err)
				}
			}
			tf.MustRun("init")
			if plan := tf.MustRun("plan", "-out", "saved.plan"); !providerLabelsAreUnknown(plan) {
				t.Errorf("the labels were known at plan time:\n%s", plan)
			}
			tf.MustRun("apply", "saved.plan")
			if !strings.Contains(cluster.Admin(t, http.MethodGet, "/api/v1/namespaces/"+namespace, ""), `"release":"`) {
				t.Error("the namespace lacks its label")
			}
			for _, name := range configMaps {
				cluster.Admin(t, http.MethodGet, "/api/v1/namespaces/"+namespace+"/configmaps/"+name, "")
			}

			tf.MustRun("state", "rm", "kubernetes_namespace_v1.app", "kubernetes_manifest.settings")
			tf.MustRun("import", "kubernetes_namespace_v1.app", namespace)
			tf.MustRun("import", "kubernetes_manifest.settings", "apiVersion=v1,kind=ConfigMap,namespace="+namespace+",name=settings")
			if list := tf.MustRun("state", "list"); strings.Count(list, "kubernetes_") != 2 {
				t.Errorf("after the imports, the state has:\n%s", list)
			}
			if strings.Contains(backendPlan(t, tf.User.Path("saved.plan")), tf.User.Credential("get", "prod").Token) {
				t.Error("the token is in the plan")
			}
		})
	}

	// The same target, written inline and with its endpoint.
	user.MustRun("kube-cred", "kubeconfig", "vault-kubernetes", "--role", "deployer", "--namespace", "default",
		"--server", cluster.Server, "--certificate-authority", cluster.CAFile, "-o", "kubeconfig.yaml")
	if got := user.MustRun(kubectl, "--kubeconfig", "kubeconfig.yaml", "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"); got != username {
		t.Errorf("kubectl is %q, want %q", got, username)
	}
	vaultWantCount(t, "leases", vault.Leases(t, role), 1)
	if files := user.FilesHolding(user.Credential("get", "prod").Token); len(files) > 0 {
		t.Errorf("the token is in %v", files)
	}
}

func providerLabelsAreUnknown(plan string) bool {
	plan = strings.Join(strings.Fields(plan), " ")
	return strings.Contains(plan, "labels = (known after apply)") || strings.Contains(plan, `"release" = (known after apply)`)
}
