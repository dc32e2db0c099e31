//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestGatewayInMidApply(t *testing.T) {
	t.Parallel()
	cluster, vault := testbed.SharedCluster(t), commonVault.Get(t)
	store := func(t *testing.T, secret, account string) testbed.Credential {
		t.Helper()
		cluster.MakeAdmin(t, cluster.ServiceAccount(t, account))
		token := cluster.Token(t, account)
		vault.PutKV(t, secret, testbed.Fields{"host": cluster.Server, "ca_cert": cluster.CA, "token": token})
		return testbed.Credential{Token: token}
	}
	newUser := func(t *testing.T) *testbed.User {
		t.Helper()
		return testbed.NewUser(t).With("VAULT_ADDR="+vault.Addr, "VAULT_TOKEN="+vault.RootToken)
	}
	// halfway applies one ConfigMap, and pauses before another.
	halfway := func(t *testing.T, u *testbed.User, name string, target ...string) *gatewayApply {
		t.Helper()
		s := newGatewayStack(t, u, testbed.TerraformCurrent, target...)
		s.configure(gatewayConfigMap(name+"-before"), gatewayPausing("kubernetes_manifest."+name+"-before"), gatewayConfigMap(name+"-after", "terraform_data.pause"))
		return s.applyUntilPaused()
	}
	wantFinished := func(t *testing.T, apply *gatewayApply, name string) {
		t.Helper()
		gatewayWant(t, apply.finish(), 0, "3 added")
		cluster.Admin(t, http.MethodGet, "/api/v1/namespaces/default/configmaps/"+name+"-after", "")
	}

	t.Run("the credential is revoked", func(t *testing.T) {
		u, old := newUser(t), store(t, "revoked", "first")
		apply := halfway(t, u, "revoked", "vault-kv", "--path", "secret/revoked", "--refresh", "1h")
		if files := u.FilesHolding(old.Token); len(files) > 0 {
			t.Errorf("the real token is in %v", files)
		}
		cluster.Admin(t, http.MethodDelete, "/api/v1/namespaces/default/serviceaccounts/first", "")
		store(t, "revoked", "second")
		testbed.Eventually(t, "the cluster to reject the token", func() bool { return cluster.WhoIs(t, old).Username == "" })
		wantFinished(t, apply, "revoked")
	})

	t.Run("the daemon is killed", func(t *testing.T) {
		u := newUser(t)
		store(t, "killed", "third")
		apply := halfway(t, u, "killed", "vault-kv", "--path", "secret/killed")
		u.KillDaemon()
		wantFinished(t, apply, "killed")
	})

	t.Run("there is no daemon", func(t *testing.T) {
		u := newUser(t).With("KUBE_CRED_NO_DAEMON=1")
		store(t, "alone", "fourth")
		wantFinished(t, halfway(t, u, "alone", "vault-kv", "--path", "secret/alone"), "alone")
	})

	t.Run("a sidecar finds the cluster and is then killed", func(t *testing.T) {
		owner, job := newUser(t), testbed.NewUser(t)
		job.Setenv("KUBE_CRED_SOCKET", owner.RuntimeDir+"/sidecar.sock")
		config := owner.WriteFile("sidecar.yaml", "targets:\n  prod: {source: vault-kv, path: secret/sidecar}\n")
		sidecar := owner.Command("kube-credd", "--sidecar", "--config", config, "--socket", job.Getenv("KUBE_CRED_SOCKET"))
		if err := sidecar.Start(); err != nil {
			t.Fatal(err)
		}
		kill := func() { _, _ = sidecar.Process.Kill(), sidecar.Wait() }
		t.Cleanup(kill)
		job.MustRun("kube-cred", "daemon", "wait")

		s := newGatewayStack(t, job, testbed.TerraformCurrent, "prod", "--kubernetes-version", "1.34")
		s.configure(gatewayConfigMap("planned"))
		gatewayWant(t, s.terraform("plan"), 0, "prod has no cluster yet", "1 to add")
		store(t, "sidecar", "fifth")
		apply := halfway(t, job, "sidecar", s.target...)
		kill()
		wantFinished(t, apply, "sidecar")
	})

	t.Run("Ctrl-C", func(t *testing.T) {
		// The state is saved through the gateway, after the interrupt.
		s := newGatewayStack(t, newUser(t), testbed.TerraformCurrent, "file", "--path", cluster.AdminKubeconfig)
		s.User.WriteFile("main.tf", "terraform {\n  backend \"kubernetes\" { secret_suffix = \"interrupted\" }\n}\n"+
			gatewayConfigMap("saved")+"\n"+gatewayPausing("kubernetes_manifest.saved")+"\n"+gatewayConfigMap("skipped", "terraform_data.pause"))
		s.mustTerraform("init")
		apply := s.applyUntilPaused()
		if err := syscall.Kill(-apply.cmd.Process.Pid, syscall.SIGINT); err != nil {
			t.Fatal(err)
		}
		apply.awaitOutput("Interrupt received")
		result := apply.finish()
		gatewayWant(t, result, 1)
		if strings.Contains(result.Stdout, "Two interrupts") || strings.Contains(result.Stdout, "kube-cred:") {
			t.Errorf("Terraform did not wind down in peace:\n%s", result.Stdout)
		}
		// A plan takes the lock, so that was released too.
		gatewayWant(t, s.terraform("plan"), 0, "kubernetes_manifest.saved: Refreshing", "kubernetes_manifest.skipped will be created")
	})

	t.Run("the state is in one cluster while another is absent", func(t *testing.T) {
		s := newGatewayStack(t, newUser(t), testbed.TerraformCurrent, "state", "workloads")
		s.User.WriteConfig(fmt.Sprintf("targets:\n  state: {source: file, path: %q}\n  workloads: {source: file, path: %q, kubernetes-version: '1.34'}\n",
			cluster.AdminKubeconfig, s.User.Path("k3s.yaml")))
		s.User.WriteFile("main.tf", `terraform {
  backend "kubernetes" {
    secret_suffix  = "apart"
    config_context = "state"
  }
}
provider "kubernetes" { config_context = "workloads" }
`+gatewayPausing()+"\n"+gatewayConfigMap("workload", "terraform_data.pause"))
		s.mustTerraform("init")
		apply := s.applyUntilPaused()
		workloads := testbed.SecondCluster(t)
		s.User.WriteFile("k3s.yaml", testbed.ReadFile(t, workloads.AdminKubeconfig))
		gatewayWant(t, apply.finish(), 0)
		for path, home := range map[string]*testbed.Cluster{"secrets/tfstate-default-apart": cluster, "configmaps/workload": workloads} {
			for _, c := range []*testbed.Cluster{cluster, workloads} {
				if status, _ := c.Request(t, testbed.Credential{Token: c.AdminToken}, http.MethodGet, "/api/v1/namespaces/default/"+path, ""); (status == http.StatusOK) != (c == home) {
					t.Errorf("%s: %s answers %d", path, c.Server, status)
				}
			}
		}
	})
}

func TestGatewayAndTheHelmProvidersHabit(t *testing.T) {
	t.Parallel()
	cluster := testbed.SharedCluster(t)
	s := newGatewayStack(t, testbed.NewUser(t), testbed.TerraformCurrent, "file", "--path", "k3s.yaml", "--kubernetes-version", "1.34")
	appear := func() { s.User.WriteFile("k3s.yaml", testbed.ReadFile(t, cluster.AdminKubeconfig)) }
	vanish := func() {
		if err := os.Remove(s.User.Path("k3s.yaml")); err != nil {
			t.Fatal(err)
		}
	}
	release := fmt.Sprintf("resource \"helm_release\" \"hello\" {\n  name = \"hello\"\n  chart = %q\n  depends_on = [%%s]\n}", testbed.Root()+"/examples/providers/chart")
	const cause = `resource "terraform_data" "cluster" {}`
	const guard = "data \"kubernetes_server_version\" \"guard\" {\n  depends_on = [terraform_data.cluster]\n}"

	// The guard of the manual waits for a new cluster, and fails first for a lost one.
	s.configure(cause, guard, fmt.Sprintf(release, "data.kubernetes_server_version.guard"))
	s.mustTerraform("plan")
	appear()
	s.mustTerraform("apply", "-auto-approve")
	vanish()
	before := s.User.ReadFile("terraform.tfstate")
	gatewayWant(t, s.terraform("apply", "-auto-approve"), 1, "waiting for the cluster of")
	if s.User.ReadFile("terraform.tfstate") != before {
		t.Fatal("the state has changed despite the guard")
	}

	// Without it Terraform succeeds, and only run's warnings tell.
	s.configure(cause, fmt.Sprintf(release, "terraform_data.cluster"))
	gatewayWant(t, s.terraform("plan"), 0, "helm_release.hello will be created", "do not approve", "discard any plan")
	gatewayWant(t, s.terraform("apply", "-auto-approve"), 1, "terraform import")
	appear()
	gatewayWant(t, s.terraform("apply", "-auto-approve"), 1, "still in use")
	s.mustTerraform("import", "helm_release.hello", "default/hello")
	s.mustTerraform("apply", "-auto-approve")
}
