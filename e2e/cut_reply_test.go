//go:build unix

package e2e

import (
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

// cutOnce cuts the first reply under the path short.
func cutOnce(path string) fakecloud.Interception {
	return fakecloud.Interception(fakecloud.CutShort).Times(1).Under(path)
}

func TestAReplyThatIsCutShortIsAskedForAgain(t *testing.T) {
	t.Parallel()
	assume := func(t *testing.T, trouble fakecloud.Interception) {
		t.Helper()
		w := plainAWSWorld(t)
		w.export("alice")
		w.aws.Intercept(trouble)
		w.signer("c", "--region", "eu-west-1", "--role-arn", w.aws.AddRole("r", fakeaws.Role{}))
	}
	t.Run("STS", func(t *testing.T) {
		t.Parallel()
		assume(t, cutOnce("/"))
	})
	t.Run("STS, with no sign of it in HTTP", func(t *testing.T) {
		t.Parallel()
		assume(t, fakecloud.Interception(func(w http.ResponseWriter, _ *http.Request) bool {
			_, _ = io.WriteString(w, "<AssumeRoleResponse><AssumeRoleResult><Credentials><Acc")
			return true
		}).Times(1))
	})
	t.Run("the container agent", func(t *testing.T) {
		t.Parallel()
		w := plainAWSWorld(t)
		w.container("job")
		w.aws.Intercept(cutOnce("/container"))
		w.signer("c", "--region", "eu-west-1")
	})
	t.Run("the instance", func(t *testing.T) {
		t.Parallel()
		w := plainAWSWorld(t)
		w.SetPairs(w.aws.Instance("node", "eu-west-1")...)
		w.aws.Intercept(cutOnce("/security-credentials/"))
		w.signer("c", "--region", "eu-west-1")
	})
	t.Run("GitHub", func(t *testing.T) {
		t.Parallel()
		w, github := plainAWSWorld(t), fakegithub.Start(t, fakegithub.Options{})
		w.SetPairs(github.Env()...)
		github.Intercept(cutOnce("/"))
		w.signer("c", "--region", "eu-west-1", "--jwt-github", "sts.amazonaws.com", "--role-arn", w.aws.AddRole("ci", fakeaws.Role{WebIdentity: func(string) bool { return true }}))
	})
	t.Run("Google's metadata server", func(t *testing.T) {
		t.Parallel()
		w := plainGKEWorld(t)
		w.google.SetMachine("node@p.iam.gserviceaccount.com", time.Hour)
		w.google.Intercept(cutOnce("/token"))
		w.wantOwner("node@p.iam.gserviceaccount.com")
	})
	t.Run("Google", func(t *testing.T) {
		t.Parallel()
		w := plainGKEWorld(t)
		w.gcloudLogin("dev@example.com")
		w.google.Intercept(cutOnce("/token"))
		w.wantOwner("dev@example.com")
	})
	t.Run("Entra ID", func(t *testing.T) {
		t.Parallel()
		w := plainAzureWorld(t)
		w.azure.Intercept(cutOnce("/token"))
		w.With("ARM_CLIENT_ID="+azureApp, "ARM_TENANT_ID="+fakeazure.Tenant, "ARM_CLIENT_SECRET="+azureSecret).Credential("aks")
	})
	t.Run("Resource Manager", func(t *testing.T) {
		t.Parallel()
		w := plainAzureWorld(t)
		w.azure.SetCluster("demo", fakeazure.Cluster{Kubeconfig: testbed.Kubeconfig("https://demo.example.com", testbed.NewCA(t).PEM, testbed.Credential{})})
		w.azure.Intercept(cutOnce("/listClusterUserCredential"))
		w.Credential(aksCluster("demo")...)
	})
	t.Run("Vault, but not its login", func(t *testing.T) {
		t.Parallel()
		vault, reader := sharedVault(t)
		front := vault.NewFront(t)
		u := testbed.NewPlainUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.Token(t, reader))
		front.Intercept(cutOnce("data/a"))
		vaultReads(t, u, "a")
		front.Intercept(cutOnce("login"))
		u.MustFail(6, vaultKV("a", "--auth", "approle", "--role-id", "job", "--secret-id-file", u.WriteFile("id", "single-use")), "cut short")
		vaultWantCount(t, "logins that may have spent the secret", front.Count("auth/approle/login"), 1)
	})
}
