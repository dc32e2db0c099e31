//go:build unix

package e2e

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/rundir"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

const (
	kubecredSource = "kube-cred/kubecred"
	// kubecredFailed is the summary of the error at Close.
	kubecredFailed = "kube-cred could not serve this run"
)

func kubecredResource(source string) string {
	return fmt.Sprintf(`terraform {
  required_providers {
    kubecred = { source = %q }
  }
}
ephemeral "kubecred_exec" "this" {}
`, source)
}

// kubecredGateway returns the settings of a provider that reaches a target through
// the gateway. assign is "=" for helm 3, and target is HCL.
func kubecredGateway(assign, target string) string {
	return fmt.Sprintf(`
host                   = "${ephemeral.kubecred_exec.this.gateway_host}/cluster/demo"
cluster_ca_certificate = ephemeral.kubecred_exec.this.gateway_ca
exec %s {
  api_version = "client.authentication.k8s.io/v1"
  command     = ephemeral.kubecred_exec.this.command
  args        = [%s, "--gateway-port=${ephemeral.kubecred_exec.this.gateway_port}", "--gateway-path"]
}
`, assign, target)
}

// kubecredDirect is for helm 3.
func kubecredDirect(cluster *testbed.Cluster, target string) string {
	return fmt.Sprintf(`
host                   = %q
cluster_ca_certificate = %q
exec = {
  api_version = "client.authentication.k8s.io/v1"
  command     = ephemeral.kubecred_exec.this.command
  args        = [%s]
}
`, cluster.Server, cluster.CA, target)
}

func kubecredHelm(settings string) string {
	return "provider \"helm\" {\nkubernetes = {" + settings + "token = \"\"\nconfig_path = \"\"\ninsecure = false\n}\n}\n"
}

func kubecredName() string { return "r" + strings.ToLower(rand.Text()[:10]) }

func kubecredRelease(name string) string {
	return fmt.Sprintf("resource \"helm_release\" \"app\" {\nname = %q\nchart = %q\n}\n", name, testbed.Root()+"/examples/providers/chart")
}

// newKubecredStack has nothing of ours on PATH.
func newKubecredStack(t *testing.T, u *testbed.User, flavor testbed.Flavor) *gatewayStack {
	t.Helper()
	s := newGatewayStack(t, u.With("PATH="+testbed.SystemPath(t)), flavor)
	s.plain = true
	t.Cleanup(func() {
		if t.Failed() { // Terraform hides our error once another provider has failed
			t.Logf("kube-cred status:\n%s", s.withPrograms().Run("kube-cred", "status").Stdout)
		}
	})
	return s
}

// withPrograms returns the stack's user in a shell that has them on PATH.
func (s *gatewayStack) withPrograms() *testbed.User {
	return s.User.With("PATH=" + testbed.Bin(s.t))
}

// copyTo returns the stack, for a subtest, in another directory that has a copy of these files.
func (s *gatewayStack) copyTo(t *testing.T, dir string, files ...string) *gatewayStack {
	t.Helper()
	tf := *s.Terraform
	tf.User = s.User.In(t)
	tf.User.MustRun("mkdir", "-p", dir)
	tf.User.MustRun("cp", append(append([]string{"-RP"}, files...), dir)...)
	tf.User.Dir = s.User.Path(dir)
	return &gatewayStack{Terraform: &tf, t: t, plain: true}
}

func (s *gatewayStack) wantNoRunDirectory() {
	s.t.Helper()
	if left, _ := filepath.Glob(filepath.Join(s.User.Getenv("TMPDIR"), rundir.Prefix+"*")); len(left) > 0 {
		s.t.Errorf("runs have left %v", left)
	}
}
