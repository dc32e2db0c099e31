//go:build windows

package windows

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// vaultWorld is a user whose target prod is a role of the real Vault, behind a
// front that counts its fetches.
type vaultWorld struct {
	*testbed.User
	t       *testing.T
	front   *testbed.Front
	cluster *testbed.Cluster
	// role is Vault's, and account is who the cluster sees.
	role, account string
}

func newVaultWorld(t *testing.T) vaultWorld {
	t.Helper()
	vault, cluster := testbed.Lent(t)
	w := vaultWorld{t: t, front: vault.NewFront(t), cluster: cluster, role: "r" + strings.ToLower(rand.Text()[:10])}
	w.account = vault.KubernetesRole(t, cluster, w.role)
	w.User = testbed.NewUser(t).With("VAULT_ADDR="+w.front.Addr, "VAULT_TOKEN="+vault.Token(t, vault.Policy(t, "update", "kubernetes/creds/"+w.role)))
	w.Setenv("KUBE_CRED_CONFIG", w.WriteFile("targets.yaml", "targets:\n  prod:\n    source: vault-kubernetes\n    role: "+w.role+
		"\n    server: "+cluster.Server+"\n    certificate-authority: '"+cluster.CAFile+"'\n"))
	return w
}

func (w vaultWorld) wantFetches(want int) {
	w.t.Helper()
	if got := w.front.Count("kubernetes/creds/" + w.role); got != want {
		w.t.Errorf("%d fetches, want %d", got, want)
	}
}

// wantAccount runs a program that prints who the cluster sees.
func (w vaultWorld) wantAccount(u *testbed.User, program string, args ...string) {
	w.t.Helper()
	if got := u.MustRun(program, args...); got != w.account {
		w.t.Errorf("the cluster sees %q, want %q", got, w.account)
	}
}

// unpack writes programs into dir as an installer would, over any that are
// there. They are those under test, as the release of that number from 1 to 9.
func unpack(t *testing.T, dir, number string, names ...string) (release string) {
	t.Helper()
	release = strings.TrimSuffix(testbed.WindowsRelease, "1") + number
	for _, name := range names {
		program := testbed.ReadFile(t, filepath.Join(testbed.Bin(t), name+".exe"))
		if err := os.WriteFile(filepath.Join(dir, name+".exe"), []byte(strings.ReplaceAll(program, testbed.WindowsRelease, release)), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return release
}
