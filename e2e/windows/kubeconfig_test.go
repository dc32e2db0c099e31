//go:build windows

package windows

import (
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestClientGoUsesAWrittenKubeconfig(t *testing.T) {
	t.Parallel()
	vault, cluster := testbed.Lent(t)
	want := vault.KubernetesRole(t, cluster, "written")
	u := testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.RootToken)
	u.MustRun("kube-cred", "kubeconfig", "--merge", "vault-kubernetes", "--role", "written", "--server", cluster.Server, "--certificate-authority", cluster.CAFile)
	if got := u.MustRun("kubeclient", "whoami"); got != want {
		t.Errorf("the cluster sees %q, want %q", got, want)
	}
}
