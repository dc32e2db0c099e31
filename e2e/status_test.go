//go:build unix

package e2e

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/api"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
)

func statusOf(t *testing.T, u *testbed.User) (status api.Status) {
	t.Helper()
	fakecloud.Check(t, json.Unmarshal([]byte(u.MustRun("kube-cred", "status", "--json")), &status))
	return status
}

// wantSaid checks patterns against the output on one line.
func wantSaid(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(strings.Join(strings.Fields(output), " ")) {
			t.Errorf("the output lacks /%s/:\n%s", pattern, output)
		}
	}
}

func TestStatusTellsRowsApart(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.export("alice")
	w.WriteFile("~/.kube/config", contextOf("europe", "server: https://eu.example.com", "args: [eks, --cluster-name, main, --region, eu-west-1]"))
	w.Credential("eks", "--cluster-name", "main", "--region", "eu-west-1")
	w.With("AWS_REGION=us-east-1").Credential("eks", "--cluster-name", "main")
	wantSaid(t, w.MustRun("kube-cred", "status"), `eks main \(eu-west-1\) .* used by europe .* eks main \(us-east-1\) `)
	if held := statusOf(t, w.User).Credentials; len(held) != 2 || held[0].Location != "eu-west-1" || held[1].Location != "us-east-1" || len(held[0].UsedBy) != 1 || held[1].UsedBy != nil {
		t.Errorf("status has %+v", held)
	}
}

func TestStatusResolvesOnlyWhatHasSinceWorked(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.export("alice")
	europe, america, lookUp := w.With("AWS_REGION=eu-west-1"), w.With("AWS_REGION=us-east-1"), strings.Fields("kubeconfig eks --cluster-name main")
	wantOpen := func(want string) {
		t.Helper()
		var open []string
		for _, failure := range statusOf(t, w.User).Errors {
			if failure.Resolved.IsZero() {
				open = append(open, failure.Location)
			}
		}
		if got := strings.Join(open, " "); got != want {
			t.Errorf("the open errors are in %q, want %q", got, want)
		}
	}
	europe.MustFail(7, lookUp)
	america.MustFail(7, lookUp)
	europe.Credential(lookUp[1:]...) // a token needs no cluster
	wantOpen("us-east-1 eu-west-1")

	w.aws.SetCluster("eu-west-1", "main", fakeaws.Cluster{Status: "ACTIVE", Server: "https://eu.example.com", CA: testbed.NewCA(t).PEM})
	testbed.Eventually(t, "the cluster to be found", func() bool { return europe.Run("kube-cred", lookUp...).Code == 0 })
	wantOpen("us-east-1")
	wantSaid(t, w.MustRun("kube-cred", "status"), `LATEST ERRORS eks main \(us-east-1\): exit 7.* RESOLVED SINCE eks main \(eu-west-1\): worked again`)

	w.aws.SetCluster("eu-west-1", "main", fakeaws.Cluster{})
	europe.MustFail(7, lookUp)
	wantOpen("eu-west-1 us-east-1")
}

func TestStatusResolvesTheAbsenceThatAGatewayWaitedOut(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.export("alice")
	cluster, kubectl := testbed.SharedCluster(t, w.aws.Webhook("demo")), testbed.Tool(t, "main", "kubectl")
	through := strings.Fields("run --gateway eks --cluster-name demo --region eu-west-1 --kubernetes-version 1.34 --")
	w.MustRun("kube-cred", append(through, "true")...)
	wantSaid(t, w.MustRun("kube-cred", "status"), "LATEST ERRORS eks demo: exit 7")
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: cluster.Server, CA: cluster.CA})
	testbed.Eventually(t, "the gateway to find the cluster", func() bool { return w.Run("kube-cred", append(through, kubectl, "auth", "whoami")...).Code == 0 })
	if status := w.MustRun("kube-cred", "status"); strings.Contains(status, "LATEST ERRORS") || !strings.Contains(status, "RESOLVED SINCE") {
		t.Errorf("status says:\n%s", status)
	}
}
