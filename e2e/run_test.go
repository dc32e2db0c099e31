//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

// runCounter counts the signals that reach it, and exits with that count once
// it is told to on stdin.
const runCounter = `#!/bin/bash
count=0
trap 'count=$((count + 1)); echo "got $count"' INT TERM
echo "ready $KUBECONFIG"
until read -r -t 0.05 word; do :; done
sleep 0.5
exit $count
`

func runUser(t *testing.T) *testbed.User {
	t.Helper()
	u := testbed.NewUser(t)
	u.WriteFile("k3s.yaml", testbed.Kubeconfig("https://127.0.0.1:1", testbed.NewCA(t).PEM, testbed.Credential{Token: "example"}))
	u.WriteFile("counter", runCounter)
	return u
}

func TestRunPassesOnEachSignalExactlyOnce(t *testing.T) {
	t.Parallel()
	for name, send := range map[string]func(*testbed.Terminal){
		"Ctrl-C":                func(term *testbed.Terminal) { term.Type("\x03") },
		"SIGINT to run alone":   func(term *testbed.Terminal) { _ = syscall.Kill(term.PID, syscall.SIGINT) },
		"SIGTERM to run alone":  func(term *testbed.Terminal) { _ = syscall.Kill(term.PID, syscall.SIGTERM) },
		"SIGTERM to everything": func(term *testbed.Terminal) { _ = syscall.Kill(-term.PID, syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := runUser(t)
			term := u.OnTerminal("kube-cred", "run", "file", "--path", "k3s.yaml", "--", "./counter")
			term.Expect("ready")
			send(term)
			term.Expect("got 1")
			term.Type("done\n")
			if count := term.Wait(); count != 1 {
				t.Errorf("the command got %d signals", count)
			}
			if left, _ := os.ReadDir(u.Getenv("TMPDIR")); len(left) > 0 {
				t.Errorf("%s was left behind", left[0].Name())
			}
		})
	}
}

func TestRunCanBeSuspendedFromAShell(t *testing.T) {
	t.Parallel()
	term := runUser(t).With("PS1=prompt> ").OnTerminal("bash", "--norc", "-i")
	term.Type("kube-cred run file --path k3s.yaml -- ./counter\n")
	term.Expect("ready")
	term.Type("\x1a")
	term.Expect("Stopped")
	term.Type("fg; exit $((40 + $?))\n")
	term.Expect("k3s.yaml -- ./counter")
	term.Type("done\n")
	if status := term.Wait(); status != 40 {
		t.Errorf("exit %d:\n%s", status, term.Screen())
	}
}

const runTwoClusters = `terraform {
  backend "kubernetes" {
    secret_suffix  = "two"
    config_context = "state"
  }
}
provider "kubernetes" {
  config_context = "workloads"
}
resource "kubernetes_namespace_v1" "app" {
  metadata { name = "split" }
}
`

const runNoSettings = `terraform {
  backend "kubernetes" { secret_suffix = "bare" }
}
provider "kubernetes" {}
resource "kubernetes_namespace_v1" "app" {
  metadata { name = "bare" }
}
`

const runPasted = `
resource "kubernetes_namespace_v1" "app" {
  metadata { name = "pasted" }
}
resource "helm_release" "app" {
  name      = "pasted"
  chart     = %q
  namespace = kubernetes_namespace_v1.app.metadata[0].name
}
`

func TestTerraformOnTwoClusters(t *testing.T) {
	t.Parallel()
	// A name that HCL and YAML would each take for something else.
	const odd = `w "${file("x")}" %{ if } \n: #é`
	user := testbed.NewUser(t).With("KUBE_TOKEN=leftover", "KUBE_HOST=https://127.0.0.1:1")
	clusters := map[string]*testbed.Cluster{"state": testbed.SharedCluster(t), "workloads": testbed.SecondCluster(t)}
	for name, cluster := range clusters {
		cluster.MakeAdmin(t, cluster.ServiceAccount(t, name))
		user.WriteFile("~/.config/kube-cred/"+name+".yaml", testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: cluster.Token(t, name)}))
	}
	user.WriteConfig("targets:\n  state: {source: file, path: state.yaml}\n  workloads: &w {source: file, path: workloads.yaml}\n  '" + odd + "': *w\n")
	holds := func(t *testing.T, path, where string) {
		t.Helper()
		for name, cluster := range clusters {
			status, _ := cluster.Request(t, testbed.Credential{Token: cluster.Token(t, name)}, http.MethodGet, "/api/v1/namespaces/"+path, "")
			if (status == http.StatusOK) != (name == where) {
				t.Errorf("%s in the %s cluster: %d", path, name, status)
			}
		}
	}
	apply := func(t *testing.T, configuration string, targets ...string) {
		t.Helper()
		tf := user.In(t).Terraform(testbed.TerraformCurrent, filepath.Base(t.Name()))
		tf.User.WriteFile("main.tf", configuration)
		for _, command := range [][]string{{"init"}, {"apply", "-auto-approve"}} {
			tf.User.MustRun("kube-cred", append(append(append([]string{"run"}, targets...), "--", tf.Path), command...)...)
		}
	}

	t.Run("run needs no settings", func(t *testing.T) {
		apply(t, runNoSettings, "state")
		holds(t, "bare", "state")
		holds(t, "default/secrets/tfstate-default-bare", "state")
	})
	t.Run("run keeps state and workloads apart", func(t *testing.T) {
		apply(t, runTwoClusters, "state", "workloads")
		holds(t, "split", "workloads")
		holds(t, "default/secrets/tfstate-default-two", "state")
	})
	t.Run("the printed blocks apply", func(t *testing.T) {
		tf := user.In(t).Terraform(testbed.TerraformCurrent, "pasted")
		tf.User.Unsetenv("KUBE_TOKEN")
		tf.User.Unsetenv("KUBE_HOST")
		blocks := tf.User.MustRun("kube-cred", "terraform", odd)
		tf.User.WriteFile("kube.tf", blocks)
		tf.User.WriteFile("aliases/kube.tf", tf.User.MustRun("kube-cred", "terraform", "state", odd))
		tf.MustRun("fmt", "-check", "-recursive")
		tf.MustRun("-chdir=aliases", "init", "-backend=false")
		tf.MustRun("-chdir=aliases", "validate")

		tf.User.WriteFile("main.tf", fmt.Sprintf(runPasted, filepath.Join(testbed.Root(), "examples/providers/chart")))
		_, writeBackend, _ := strings.Cut(blocks, "#   ")
		tf.User.MustRun("sh", "-c", strings.Split(writeBackend, "\n")[0])
		tf.MustRun("init")
		tf.MustRun("apply", "-auto-approve")
		holds(t, "pasted/secrets/sh.helm.release.v1.pasted.v1", "workloads")
		holds(t, "default/secrets/tfstate-default-state", "workloads")
	})
	t.Run("run shows the error that the provider hid", func(t *testing.T) {
		tf := user.In(t).Terraform(testbed.TerraformCurrent, "hidden")
		tf.User.WriteFile("main.tf", `provider "kubernetes" {
  exec {
    api_version = "client.authentication.k8s.io/v1"
    command     = "kube-cred"
    args        = ["get", "wrkloads"]
  }
}
data "kubernetes_namespace_v1" "default" {
  metadata { name = "default" }
}`)
		tf.MustRun("init")
		result := tf.User.Run("kube-cred", "run", "workloads", "--", tf.Path, "plan")
		if result.Code != 1 || !strings.Contains(result.Stderr, "failed with exit code 2") || !strings.Contains(result.Stderr, "did you mean workloads?") {
			t.Errorf("exit %d:\n%s", result.Code, result.Stderr)
		}
	})
}
