//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

// wantReachedBy adopts the contexts, merges, and checks which of them stood for each cluster.
func wantReachedBy(t *testing.T, u *testbed.User, k kubeconfigText, search string, want ...string) {
	t.Helper()
	u.WriteFile("~/.kube/config", k.String())
	u.MustRun("kube-cred", "adopt")
	_, before := mergedConfig(t, u)
	listing, _ := listClusters(t, u, strings.Fields(search+" --merge")...)
	var got []string
	added := 0
	for _, cluster := range listing.Clusters {
		if got = append(got, cluster.ReachedBy); cluster.Merged {
			added++
		}
	}
	if _, after := mergedConfig(t, u); fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) || len(after) != len(before)+added || len(listing.Problems) > 0 {
		t.Errorf("clusters %s: reached by %q, want %q; the contexts are %q, with %+v", search, got, want, after, listing.Problems)
	}
}

func TestAMergeSkipsWhatAnAdoptedContextReaches(t *testing.T) {
	t.Parallel()
	w, ca := plainAWSWorld(t), testbed.NewCA(t).PEM
	w.credentials("[alice]\n" + w.keys("alice") + "[bob]\n" + w.keys("bob"))
	w.config("[sso-session work]\n" + ssoPortal + ssoProfile("dev", "dev", "sso_session = work\n") + "[profile helper]\n" + w.process("carol"))
	w.save(w.aws.SSOLogin(t, "work", time.Hour))
	w.aws.Assign(fakeaws.Account, "dev", "ops")
	w.aws.SetCluster("eu-west-1", "demo", fakeaws.Cluster{Status: "ACTIVE", Server: "https://demo.example.com", CA: ca})
	var k kubeconfigText
	for _, profile := range []string{"alice", "dev", "helper"} {
		k.both("as-"+profile, clusterAt("https://DEMO.example.com:443", ca), "aws", getToken(profile))
	}
	k.both("bob-elsewhere", clusterAt("https://other.example.com", ca), "aws", getToken("bob"))
	k.both("bob-as-a-role", clusterAt("https://demo.example.com", ca), "aws", strings.Replace(getToken("bob"), "demo]", "demo, --role-arn, '"+fakeaws.RoleARN("admin")+"']", 1))
	const eks = "eks --region eu-west-1 "
	wantReachedBy(t, w.User, k, eks+"--profile alice --profile bob --profile dev --profile helper", "as-alice", "", "as-dev", "as-helper")
	wantReachedBy(t, w.User, k, eks+"--sso-session work", "as-dev", "")
	wantReachedBy(t, w.User, k, eks+"--profile alice --context-namespace team", "")
	wantSaid(t, w.MustRun("kube-cred", strings.Fields("clusters "+eks+"--profile dev --merge")...), `as-dev \(already there\)`)
}

func TestAMergeSkipsWhatAnAdoptedAzureContextReaches(t *testing.T) {
	t.Parallel()
	w, ca := plainAzureWorld(t), testbed.NewCA(t).PEM
	w.azure.SetCluster("demo", fakeazure.Cluster{Kubeconfig: testbed.Kubeconfig("https://demo.example.com", ca, testbed.Credential{})})
	var k kubeconfigText
	k.both("cli", clusterAt("https://demo.example.com", ca), "kubelogin", "args: [get-token, --login, azurecli, --server-id, "+fakeazure.ServerID+"]")
	wantReachedBy(t, w.User, k, "aks", "cli")
	wantReachedBy(t, w.With("ARM_TENANT_ID="+fakeazure.Tenant, "ARM_CLIENT_ID="+azureApp, "ARM_CLIENT_SECRET="+azureSecret), k, "aks --subscription "+fakeazure.Subscription, "")
}

func TestAMergeSkipsWhatAnAdoptedGoogleContextReaches(t *testing.T) {
	t.Parallel()
	w, ca := newGKEWorld(t), testbed.NewCA(t).PEM
	w.gcloudLogin("dev@example.com")
	w.google.SetCluster("acme", "europe-west1", "main", fakegoogle.Cluster{Status: "RUNNING", Public: "192.0.2.1", CA: ca})
	var k kubeconfigText
	k.both("as-another", clusterAt("https://192.0.2.1", ca), "gke-gcloud-auth-plugin", "args: [--impersonate_service_account, deployer@acme.iam.gserviceaccount.com]")
	wantReachedBy(t, w.User, k, "gke", "")
	k.both("as-dev", clusterAt("https://192.0.2.1", ca), "gke-gcloud-auth-plugin", "provideClusterInfo: true")
	wantReachedBy(t, w.User, k, "gke", "as-dev")
}
