//go:build unix

package e2e

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// gatewayPause is a provisioner that stops an apply until the test resumes it.
// Like a call to a cloud, it is not cut short by Ctrl-C.
const gatewayPause = `#!/bin/sh
trap '' INT
touch paused
while [ -e paused ]; do sleep 0.1; done
`

// gatewayStack is a Terraform directory that is applied through the gateway.
type gatewayStack struct {
	*testbed.Terraform
	t *testing.T
	// target is what comes between run and --gateway.
	target []string
	// plain runs Terraform itself, whose exec blocks start the gateway.
	plain bool
}

func newGatewayStack(t *testing.T, u *testbed.User, flavor testbed.Flavor, target ...string) *gatewayStack {
	t.Helper()
	s := &gatewayStack{Terraform: u.In(t).Terraform(flavor, filepath.Base(t.Name())), t: t, target: target}
	s.User.WriteFile("pause", gatewayPause)
	return s
}

// useExample takes examples/one-apply as it would be for `run`, whose providers
// say nothing and so depend on nothing.
func (s *gatewayStack) useExample() {
	s.t.Helper()
	s.copyExample()
	s.User.WriteFile("providers.tf", "provider \"kubernetes\" {}\nprovider \"helm\" {}\n")
	first := regexp.MustCompile(`resource "\w+" "(shop|widget_crd)" \{\n`)
	s.User.WriteFile("main.tf", first.ReplaceAllString(s.User.ReadFile("main.tf"), "$0  depends_on = [terraform_data.cluster]\n"))
	s.MustRun("init")
}

// copyExample gives the example free ports, and its cluster the name demo.
func (s *gatewayStack) copyExample() {
	s.t.Helper()
	s.CopyExample("one-apply")
	s.User.WriteFile("kube-cred.yaml", "targets:\n  demo: {source: file, path: .cluster/k3s.yaml, kubernetes-version: '1.34', crds: [crds, chart/crds]}\n")
	s.User.SetPairs("KUBE_CRED_CONFIG=kube-cred.yaml", "PATH="+s.User.Getenv("PATH")+":"+filepath.Dir(testbed.Tool(s.t, "main", "kube-controller-manager")))
	for _, name := range []string{"CLUSTER_PORT", "CLUSTER_ETCD_PORT", "CLUSTER_PEER_PORT", "TF_VAR_gateway_port"} {
		s.User.Setenv(name, fmt.Sprint(testbed.FreePort(s.t)))
	}
	s.t.Cleanup(func() { s.User.MustRun(testbed.Root()+"/examples/one-apply/cluster", "down") })
}

// configure writes main.tf.
func (s *gatewayStack) configure(hcl ...string) {
	s.t.Helper()
	s.User.WriteFile("main.tf", strings.Join(hcl, "\n"))
	s.MustRun("init")
}

func (s *gatewayStack) through(command ...string) []string {
	return slices.Concat([]string{"run"}, s.target, []string{"--gateway", "--"}, command)
}

func (s *gatewayStack) commandLine(args ...string) (program string, all []string) {
	if s.plain {
		return s.Path, args
	}
	return "kube-cred", s.through(append([]string{s.Path}, args...)...)
}

func (s *gatewayStack) terraform(args ...string) testbed.Result {
	s.t.Helper()
	program, args := s.commandLine(args...)
	return s.User.Run(program, args...)
}

func (s *gatewayStack) mustTerraform(args ...string) {
	s.t.Helper()
	gatewayWant(s.t, s.terraform(args...), 0)
}

func (s *gatewayStack) kubectl(args ...string) testbed.Result {
	s.t.Helper()
	return s.User.Run("kube-cred", s.through(append([]string{testbed.Tool(s.t, "main", "kubectl")}, args...)...)...)
}

// wantExampleApplied checks the cluster itself, and then that nothing is left to do.
func (s *gatewayStack) wantExampleApplied() {
	s.t.Helper()
	gatewayWant(s.t, s.kubectl("get", "-n", "shop", "deployment/web", "widget/first", "configmap/backups", "backup/nightly",
		"-o", "jsonpath={range .items[*]}{.kind}={.spec.replicas}{.spec.size}{.data.kubernetes}{.spec.schedule};{end}"),
		0, "Deployment=2;Widget=3;ConfigMap=v1.34.3;Backup=0 3 * * *;")
	s.mustTerraform("plan", "-detailed-exitcode")
}

// gatewayWant checks an exit status, and phrases however Terraform wrapped them.
func gatewayWant(t *testing.T, result testbed.Result, code int, phrases ...string) {
	t.Helper()
	output := result.Stdout + result.Stderr
	if result.Code != code {
		t.Fatalf("exit %d, want %d\n%s", result.Code, code, output)
	}
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(output), " "), phrase) {
			t.Errorf("the output lacks %q:\n%s", phrase, output)
		}
	}
}

// gatewayApply is an apply in a process group of its own, as under a shell.
type gatewayApply struct {
	stack  *gatewayStack
	cmd    *exec.Cmd
	log    string
	exited chan struct{}
}

// applyUntilPaused returns once a provisioner runs ./pause.
func (s *gatewayStack) applyUntilPaused() *gatewayApply {
	s.t.Helper()
	program, args := s.commandLine("apply", "-auto-approve")
	a := &gatewayApply{s, s.User.Command(program, args...), filepath.Join(s.t.TempDir(), "log"), make(chan struct{})}
	log, err := os.Create(a.log)
	if err != nil {
		s.t.Fatal(err)
	}
	defer log.Close()
	a.cmd.Stdout, a.cmd.Stderr, a.cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	if err := a.cmd.Start(); err != nil {
		s.t.Fatal(err)
	}
	go func() {
		_ = a.cmd.Wait() // its status is read later
		close(a.exited)
	}()
	s.t.Cleanup(func() {
		if !a.hasExited() {
			_ = syscall.Kill(-a.cmd.Process.Pid, syscall.SIGKILL)
		}
		<-a.exited
	})
	a.await("the apply to pause", func() bool {
		_, err := os.Stat(s.User.Path("paused"))
		return err == nil
	})
	return a
}

func (a *gatewayApply) hasExited() bool {
	select {
	case <-a.exited:
		return true
	default:
		return false
	}
}

func (a *gatewayApply) await(what string, done func() bool) {
	t := a.stack.t
	t.Helper()
	testbed.Eventually(t, what, func() bool {
		exited := a.hasExited()
		reached := done()
		if exited && !reached {
			t.Fatalf("the apply ended while we waited for %s:\n%s", what, testbed.ReadFile(t, a.log))
		}
		return reached
	})
}

func (a *gatewayApply) awaitOutput(phrase string) {
	a.stack.t.Helper()
	a.await(phrase, func() bool { return strings.Contains(testbed.ReadFile(a.stack.t, a.log), phrase) })
}

func (a *gatewayApply) resume() {
	a.stack.t.Helper()
	if err := os.Remove(a.stack.User.Path("paused")); err != nil && !errors.Is(err, fs.ErrNotExist) {
		a.stack.t.Fatal(err)
	}
}

// finish resumes the apply and returns how it ended, with both streams as Stdout.
func (a *gatewayApply) finish() testbed.Result {
	t := a.stack.t
	t.Helper()
	a.resume()
	testbed.Eventually(t, "the apply to end", a.hasExited)
	return testbed.Result{Stdout: testbed.ReadFile(t, a.log), Code: a.cmd.ProcessState.ExitCode()}
}

// gatewayManifest is a resource in the default namespace. fields are HCL.
func gatewayManifest(name, apiVersion, kind, fields string, dependsOn ...string) string {
	return fmt.Sprintf(`resource "kubernetes_manifest" %[1]q {
  manifest   = { apiVersion = %q, kind = %q, metadata = { name = %[1]q, namespace = "default" }, %[4]s }
  depends_on = [%s]
}`, name, apiVersion, kind, fields, strings.Join(dependsOn, ", "))
}

func gatewayConfigMap(name string, dependsOn ...string) string {
	return gatewayManifest(name, "v1", "ConfigMap", `data = { a = "b" }`, dependsOn...)
}

// gatewayPausing is terraform_data.pause.
func gatewayPausing(dependsOn ...string) string {
	return fmt.Sprintf(`resource "terraform_data" "pause" {
  provisioner "local-exec" { command = "./pause" }
  depends_on = [%s]
}`, strings.Join(dependsOn, ", "))
}
