package e2e

import (
	"encoding/base64"
	"fmt"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// adoptOriginal is as `aws eks update-kubeconfig` writes it.
const adoptOriginal = `apiVersion: v1
kind: Config
current-context: demo
clusters:
- name: demo
  cluster: {server: %q, certificate-authority-data: %s}
contexts:
- name: demo
  context: {cluster: demo, user: demo}
users:
- name: demo
  user:
    exec:
      apiVersion: client.authentication.k8s.io/v1beta1
      command: %q
      args: [--region, eu-west-1, eks, get-token, --cluster-name, demo, --output, json, --role, %q]
      env:
      - {name: AWS_PROFILE, value: work}
`

func TestKubectlIsTheSameUserAfterAdoption(t *testing.T) {
	w := newAWSWorld(t)
	w.credentials("[default]\n" + w.keys("bob") + "[work]\n" + w.keys("alice"))
	w.role("admin", "user/alice")
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{TokenWebhook: w.aws.Webhook("demo")})
	role := fakeaws.RoleARN("admin")
	w.WriteFile("~/.kube/config", fmt.Sprintf(adoptOriginal, cluster.Server, base64.StdEncoding.EncodeToString([]byte(cluster.CA)), testbed.Tool(t, "aws", "aws"), role))
	whoami := func() string {
		return w.MustRun(testbed.Tool(t, "main", "kubectl"), "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}")
	}

	before := whoami()
	w.MustRun("kube-cred", "adopt")
	if after, again := whoami(), whoami(); before != role || after != role || again != role {
		t.Errorf("kubectl was %s, then %s and %s", before, after, again)
	}
	if calls := w.aws.Calls("AssumeRole"); calls != 2 {
		t.Errorf("%d AssumeRole calls, want the CLI's one and one of ours", calls)
	}
}
