//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// lifetimeApply is a configuration on the kubernetes backend that stops before
// each of its config maps until the test lets it go on.
type lifetimeApply struct {
	*testbed.Terraform
	t       *testing.T
	cluster *testbed.Cluster
	name    string
	pauses  int
}

func newLifetimeApply(t *testing.T, user *testbed.User, cluster *testbed.Cluster, name string, pauses int, target ...string) lifetimeApply {
	t.Helper()
	a := lifetimeApply{user.Terraform(testbed.TerraformCurrent, name), t, cluster, name, pauses}
	var config strings.Builder
	fmt.Fprintf(&config, `
terraform {
  backend "kubernetes" { secret_suffix = %[1]q }
}
resource "kubernetes_config_map_v1" "step0" {
  metadata { name = "%[1]s-0" }
}`, name)
	for n := 1; n <= pauses; n++ {
		fmt.Fprintf(&config, `
resource "terraform_data" "pause%[2]d" {
  depends_on = [kubernetes_config_map_v1.step%[3]d]
  provisioner "local-exec" { command = "touch paused%[2]d; while test -e paused%[2]d; do sleep 0.1; done" }
}
resource "kubernetes_config_map_v1" "step%[2]d" {
  depends_on = [terraform_data.pause%[2]d]
  metadata { name = "%[1]s-%[2]d" }
}`, name, n, n-1)
	}
	a.User.WriteFile("main.tf", config.String()+"\n")
	a.User.MustRun("kube-cred", slices.Concat([]string{"kubeconfig"}, target, []string{"-o", "kubeconfig.yaml", "--server", cluster.Server, "--certificate-authority", cluster.CAFile})...)
	a.User.Setenv("KUBE_CONFIG_PATH", a.User.Path("kubeconfig.yaml"))
	a.MustRun("init")
	return a
}

// apply calls during at each pause, and checks the state and its lock afterwards.
func (a lifetimeApply) apply(argument string, during func()) {
	a.t.Helper()
	const lease = "/apis/coordination.k8s.io/v1/namespaces/default/leases/lock-tfstate-default-"
	locked := func() bool {
		return strings.Contains(a.cluster.Admin(a.t, http.MethodGet, lease+a.name, ""), `"holderIdentity":"`)
	}
	terraform := a.User.Start(a.Path, "apply", argument)
	for n := 1; n <= a.pauses; n++ {
		paused := a.User.Path("paused" + strconv.Itoa(n))
		testbed.Eventually(a.t, "the apply to pause", func() bool { _, err := os.Stat(paused); return err == nil || !terraform.Running() })
		if !terraform.Running() {
			break
		}
		if !locked() {
			a.t.Error("the state is not locked during the apply")
		}
		during()
		daemonMust(a.t, os.Remove(paused))
	}
	if result := terraform.Wait(); result.Code != 0 {
		a.t.Fatalf("apply: exit %d\n%s", result.Code, result.Stderr)
	}
	if locked() {
		a.t.Error("the state is still locked")
	}
	vaultWantCount(a.t, "resources in the saved state", strings.Count(a.MustRun("state", "list"), "\n"), 1+2*a.pauses)
	a.cluster.Admin(a.t, http.MethodGet, fmt.Sprintf("/api/v1/namespaces/default/configmaps/%s-%d", a.name, a.pauses), "")
}

func TestLifetimesUnderTerraform(t *testing.T) {
	t.Parallel()
	vault := testbed.StartVault(t, testbed.VaultOptions{TLS: true})
	issuer := vault.Addr + "/v1/identity/oidc"
	vault.Write(t, "identity/oidc/config", testbed.Fields{"issuer": vault.Addr})
	vault.Write(t, "identity/oidc/role/brief", testbed.Fields{"key": "default", "client_id": "kubernetes", "ttl": "10s"})
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{Flags: []string{"--oidc-issuer-url", issuer, "--oidc-client-id=kubernetes", "--oidc-ca-file", vault.CAFile}})
	token, entity := vault.PersonToken(t, vault.Policy(t, "read", "identity/oidc/token/*", "secret/data/*"))
	cluster.MakeAdmin(t, issuer+"#"+entity)
	newUser := func(t *testing.T) daemonWorld {
		t.Helper()
		front := vault.NewFront(t)
		return daemonWorld{testbed.NewUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+token), front}
	}
	brief, probe := []string{"vault-oidc", "--role", "brief"}, newUser(t)
	testbed.Eventually(t, "the cluster to fetch Vault's keys", func() bool { return cluster.WhoIs(t, probe.Credential(brief...)).Username != "" })
	outlive := func(t *testing.T, credential testbed.Credential) {
		t.Helper()
		time.Sleep(time.Until(credential.Expires))
		testbed.Eventually(t, "the cluster to reject the old credential", func() bool { return cluster.WhoIs(t, credential).Username == "" })
	}

	t.Run("an apply outlives three credentials", func(t *testing.T) {
		t.Parallel()
		w := newUser(t)
		seen := map[string]bool{}
		newLifetimeApply(t, w.User, cluster, "long", 3, brief...).apply("-auto-approve", func() {
			credential := w.Credential(brief...)
			seen[credential.Token] = true
			outlive(t, credential)
		})
		vaultWantCount(t, "credentials outlived", len(seen), 3)
	})

	t.Run("an apply outlives Vault and the daemon", func(t *testing.T) {
		t.Parallel()
		w := newUser(t)
		cluster.MakeAdmin(t, cluster.ServiceAccount(t, "terraform"))
		vault.PutKV(t, "outage", testbed.Fields{"token": cluster.Token(t, "terraform")})
		stored := vaultKV("outage", "--refresh", "2s")
		newLifetimeApply(t, w.User, cluster, "outage", 2, stored...).apply("-auto-approve", func() {
			w.front.Set(testbed.Down)
			expires := w.Credential(stored...).Expires
			w.starts(t) // so that the kill loses no line
			w.KillDaemon()
			time.Sleep(time.Until(expires)) // so that Terraform has to ask again
		})
		vaultWantCount(t, "daemons", w.starts(t), 3)
		testbed.AwaitText(t, w.log, "the cached value is still served") // a refresh met the outage
	})

	t.Run("a saved plan outlives its credential, HOME and daemon", func(t *testing.T) {
		t.Parallel()
		planner, applier := newUser(t), newUser(t)
		planned := newLifetimeApply(t, planner.User, cluster, "saved", 0, brief...)
		planned.MustRun("plan", "-out", "saved.plan")
		plan, credential := planned.User.ReadFile("saved.plan"), planner.Credential(brief...)
		planner.MustRun("kube-cred", "daemon", "stop")
		daemonMust(t, os.RemoveAll(planned.User.Dir))
		outlive(t, credential)

		applied := newLifetimeApply(t, applier.User, cluster, "saved", 0, brief...)
		applied.apply(applied.User.WriteFile("saved.plan", plan), nil)
		vaultWantCount(t, "the planner's daemons", planner.starts(t), 1)
	})
}
