//go:build unix

package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestOneSavedPlanIsMadeAsAReaderAndAppliedAsAWriter(t *testing.T) {
	t.Parallel()
	const namespace, inline = "answers", "eks --cluster-name prod --region eu-west-1"
	cluster := testbed.SharedCluster(t)
	cluster.Admin(t, http.MethodPost, "/api/v1/namespaces", `{"metadata":{"name":"`+namespace+`"}}`)
	w := daemonWorld{User: testbed.NewUserWithUID(t, sidecarUID)}
	var targets strings.Builder
	for uid, role := range map[int]string{jobUID: "answers-plan", strangerUID: "answers-apply"} {
		cluster.ServiceAccount(t, role)
		w.WriteFile(role+".yaml", testbed.Kubeconfig(cluster.Server, cluster.CA, testbed.Credential{Token: cluster.Token(t, role)}))
		fmt.Fprintf(&targets, "  %[1]s: {source: file, path: %[1]s.yaml, allow-uids: %d, answers: [%q]}\n", role, uid, inline)
	}
	// The planner's role is the manual's.
	documented := slices.IndexFunc(testbed.DocBlocks(t, "yaml"), func(b testbed.DocBlock) bool { return strings.Contains(b.Text, "name: terraform-plan") })
	role, err := yaml.YAMLToJSON([]byte(testbed.DocBlocks(t, "yaml")[documented].Text))
	daemonMust(t, err)
	const rbac = "/apis/rbac.authorization.k8s.io/v1/namespaces/" + namespace
	cluster.Admin(t, http.MethodPost, rbac+"/roles", string(role))
	cluster.Admin(t, http.MethodPost, rbac+"/rolebindings", `{"metadata":{"name":"plan"},"roleRef":{"kind":"Role","name":"terraform-plan"},"subjects":[{"kind":"ServiceAccount","namespace":"default","name":"answers-plan"}]}`)
	cluster.MakeAdmin(t, "system:serviceaccount:default:answers-apply")
	s := startSidecar(t, w, targets.String(), "--audit-log", "audit.jsonl")

	// Terraform runs as the test, and only its exec block as the job, who has nothing but the plugin.
	alone := testbed.SharedDir(t)
	daemonMust(t, testbed.WriteProgram(alone+"/kube-cred", testbed.ReadFile(t, testbed.Bin(t)+"/kube-cred"), 0o755))
	setpriv, err := exec.LookPath("setpriv")
	if err != nil {
		testbed.Skip(t, "it takes setpriv to run an exec block as another uid")
	}
	tf := testbed.NewUser(t).With("KUBE_CRED_SOCKET="+s.socket).Terraform(testbed.TerraformCurrent, "module")
	job := tf.User.WriteFile("job", fmt.Sprintf("#!/bin/sh\nPATH=/nowhere exec %s --reuid $JOB --regid $JOB --clear-groups %s/kube-cred \"$@\"\n", setpriv, alone))
	args, _ := json.Marshal(strings.Fields(inline))
	module := func(release string) string {
		return fmt.Sprintf(`provider "helm" {
  kubernetes = {
    host                   = %q
    cluster_ca_certificate = %q
    exec                   = { api_version = "client.authentication.k8s.io/v1", command = %q, args = %s }
  }
}
resource "helm_release" "it" {
  name      = "answers"
  namespace = %q
  chart     = %q
  values    = [yamlencode({ edition = %q })]
}`, cluster.Server, cluster.CA, job, args, namespace, testbed.Root()+"/examples/providers/chart", release)
	}
	as := func(uid int, args ...string) testbed.Result {
		return tf.User.With(fmt.Sprint("JOB=", uid)).Run(tf.Path, args...)
	}
	tf.User.WriteFile("main.tf", module("first"))
	tf.MustRun("init")
	gatewayWant(t, as(strangerUID, "apply", "-auto-approve"), 0, "1 added")
	tf.User.WriteFile("main.tf", module("second"))
	gatewayWant(t, as(jobUID, "plan", "-out", "plan"), 0, "0 to add, 1 to change")
	gatewayWant(t, as(strangerUID, "apply", "plan"), 0, "1 changed")

	s.terminate(t)
	for uid, served := range map[int]string{jobUID: "answers-plan", strangerUID: "answers-apply"} {
		if !regexp.MustCompile(fmt.Sprintf(`"uid":%d,.*"target":%q,"outcome":"ok".*"asked":%q`, uid, served, inline)).MatchString(s.ReadFile("audit.jsonl")) {
			t.Errorf("no audit line has uid %d served by %s", uid, served)
		}
	}
}

func TestAnInlineCallWaitsForASidecarWithOnlyThePlugin(t *testing.T) {
	t.Parallel()
	w := daemonWorld{User: testbed.NewUser(t)}
	w.WriteFile("a.yaml", testbed.Kubeconfig("https://a.example.com", "", testbed.Credential{Token: "token-a"}))
	s := newSidecar(t, w, "  a: {source: file, path: a.yaml, answers: gke}\n")
	alone := testbed.SharedDir(t)
	daemonMust(t, testbed.WriteProgram(alone+"/kube-cred", testbed.ReadFile(t, testbed.Bin(t)+"/kube-cred"), 0o755))
	job := s.With("PATH=" + alone)
	early := job.OnTerminal("kube-cred", "gke")
	early.Expect("waiting for the daemon")
	s.start()
	early.Expect(`"token-a"`)
	job.MustFail(2, []string{"gek"}, "unknown source")
}
