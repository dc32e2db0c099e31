//go:build unix

package e2e

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

type clusterListing struct {
	Clusters []struct {
		Context   string
		Target    []string
		Merged    bool
		ReachedBy string
	}
	Problems []struct {
		Identity, Place string
		Code            int
	}
}

func listClusters(t *testing.T, u *testbed.User, args ...string) (listing clusterListing, contexts []string) {
	t.Helper()
	fakecloud.Check(t, json.Unmarshal([]byte(u.MustRun("kube-cred", slices.Concat([]string{"clusters"}, args, []string{"--json"})...)), &listing))
	for _, cluster := range listing.Clusters {
		contexts = append(contexts, cluster.Context)
	}
	return listing, contexts
}

func wantContexts(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("contexts %q, want %q", got, want)
	}
}

func mergedConfig(t *testing.T, u *testbed.User) (config *clientcmdapi.Config, contexts []string) {
	t.Helper()
	config, err := clientcmd.LoadFromFile(u.Path("~/.kube/config"))
	fakecloud.Check(t, err)
	return config, slices.Sorted(maps.Keys(config.Contexts))
}

func TestOneCommandAddsEveryClusterOfAnSSOSession(t *testing.T) {
	t.Parallel()
	const other = "444455556666"
	w, ca := newSSOWorld(t), testbed.NewCA(t).PEM
	w.aws.SetPageSize(1)
	w.aws.Assign(fakeaws.Account, "dev", "ops")
	w.aws.Assign(other, "dev")
	w.aws.DenyRegion(other, "us-east-1")
	w.aws.DenyRegion(other, "us-east-2")
	set := func(account, region, name, status, server string) {
		w.aws.SetCluster(region, name, fakeaws.Cluster{Status: status, Account: account, Server: server, CA: ca})
	}
	set(fakeaws.Account, "eu-west-1", "main", "ACTIVE", "https://a.example.com")
	set(other, "eu-west-1", "main", "ACTIVE", "https://b.example.com")
	set(other, "eu-west-1", "new", "CREATING", "")
	set(other, "us-west-2", "old", "ACTIVE", "https://c.example.com")
	args := []string{"clusters", "eks", "--sso-session", "work", "--merge"}

	w.MustFail(4, args, "SSO session work", "run this command in a terminal")
	wantExit(t, w.OnTerminal("kube-cred", args...), 0, "logging in", "searching: ", "(not added)", "skipped ", "dev in Team 4444: us-east-1, us-east-2", "it is CREATING", "4 contexts")
	w.wantTabs(1)
	want := []string{"eks-main-111122223333-eu-west-1-dev", "eks-main-111122223333-eu-west-1-ops", "eks-main-444455556666-eu-west-1-dev", "eks-old-444455556666-us-west-2-dev"}
	config, contexts := mergedConfig(t, w.User)
	wantContexts(t, contexts, want...)
	for _, name := range contexts {
		words := strings.Split(name, "-")
		token := w.With("AWS_PROFILE=old").Credential(config.AuthInfos[name].Exec.Args...).Token
		if signer, err := w.aws.Verify(token, "aws", words[1]); err != nil || !strings.Contains(signer.ARN, words[2]+":assumed-role/"+words[6]+"/") {
			t.Errorf("%s signs as %s: %v", name, signer.ARN, err)
		}
	}

	set(other, "us-west-2", "old", "", "")
	set(other, "eu-west-1", "main", "ACTIVE", "https://anew.example.com")
	w.MustRun("kube-cred", args...)
	config, contexts = mergedConfig(t, w.User)
	wantContexts(t, contexts, want...)
	if got := config.Clusters[want[2]].Server; got != "https://anew.example.com" {
		t.Errorf("a cluster that was made anew is at %s", got)
	}

	_, contexts = listClusters(t, w.User, "eks", "--sso-session", "work", "--sso-role", "ops", "--account", fakeaws.Account, "--region", "eu-west-1")
	wantContexts(t, contexts, want[1])
}

func TestClustersOfProfiles(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.credentials("[a]\n" + w.keys("a") + "[stale]\n" + fakeaws.Keys{ID: "AKIASTALE", Secret: "wrong"}.INI())
	w.config("[default]\noutput = json\n[profile a]\nregion = eu-west-1\n[profile b]\nregion = us-east-1\nsource_profile = a\n" + w.role("b", "user/a"))
	for _, region := range []string{"eu-west-1", "us-east-1"} {
		w.aws.SetCluster(region, "main", fakeaws.Cluster{Status: "ACTIVE", Server: "https://" + region + ".example.com", CA: testbed.NewCA(t).PEM})
	}
	const name = "eks-main-" + fakeaws.Account

	listing, contexts := listClusters(t, w.User, "eks", "--all-profiles")
	wantContexts(t, contexts, name+"-eu-west-1-a", name+"-us-east-1-b")
	if p := listing.Problems; len(p) != 1 || p[0].Identity != "profile stale" || p[0].Code != 4 {
		t.Errorf("problems: %+v", p)
	}
	w.MustRun("kube-cred", append([]string{"kubeconfig"}, listing.Clusters[1].Target...)...)

	listing, contexts = listClusters(t, w.With("AWS_PROFILE=a"), "eks", "--all-regions", "--merge", "--context-namespace", "team")
	wantContexts(t, contexts, name+"-eu-west-1-a", name+"-us-east-1-a")
	config, _ := mergedConfig(t, w.User)
	if env := config.AuthInfos[contexts[1]].Exec.Env; len(listing.Problems) > 0 || len(env) != 1 || env[0].Value != "a" || config.Contexts[contexts[1]].Namespace != "team" {
		t.Errorf("problems %+v, with the context:\n%s", listing.Problems, w.ReadFile("~/.kube/config"))
	}

	w.MustFail(4, []string{"clusters", "eks", "--profile", "a", "--region", "af-south-1"}, "not enabled")
	w.MustFail(2, []string{"clusters", "eks", "--profile", "absent"}, "does not exist")
	w.MustFail(2, []string{"clusters", "eks", "--all-region"}, "did you mean --all-regions")
	w.MustFail(2, []string{"clusters", "eks", "--cluster-name", "main"}, "about one cluster")
	w.MustFail(2, []string{"clusters", "eks", "--region", "x.example.com/"}, "letters, digits and hyphens")
	w.MustFail(2, []string{"clusters", "file"}, "eks, gke, aks")
	w.aws.Intercept(fakecloud.Page(http.StatusForbidden).Under("/clusters"))
	w.MustFail(6, []string{"clusters", "eks", "--profile", "a", "--all-regions"})
}

func TestASearchOffersAnAddressOnlyForALoginThatHasOne(t *testing.T) {
	t.Parallel()
	w := plainAWSWorld(t)
	w.credentials("[base]\n" + w.keys("alice"))
	w.config("[sso-session work]\n" + ssoPortal + ssoProfile("sso", "dev", "sso_session = work\n") +
		"[profile mfa]\nsource_profile = base\nmfa_serial = phone\n" + w.role("admin", "user/alice") + "[profile process]\ncredential_process = false\n")
	for profile, want := range map[string]bool{"sso": true, "mfa": false, "process": false} {
		said := w.MustFail(4, []string{"clusters", "eks", "--region", "eu-west-1", "--profile", profile}, "in a terminal")
		if strings.Contains(said, "--no-browser") != want {
			t.Errorf("%s: %s", profile, said)
		}
	}
}

func TestClustersOfGoogleProjects(t *testing.T) {
	t.Parallel()
	w := newGKEWorld(t)
	w.gcloudLogin("dev@example.com")
	running := fakegoogle.Cluster{Status: "RUNNING", Public: "192.0.2.1", CA: testbed.NewCA(t).PEM}
	w.google.SetCluster("acme", "europe-west1", "main", running)
	w.google.SetCluster("closed", "us-east1", "main", fakegoogle.Cluster{Forbidden: true})
	w.google.SetCluster("empty", "us-east1", "main", fakegoogle.Cluster{APIDisabled: true})
	w.google.SetCluster("labs", "us-east1-b", "main", running)

	listing, _ := listClusters(t, w.User, "gke", "--merge")
	_, contexts := mergedConfig(t, w.User)
	wantContexts(t, contexts, "gke-main-acme-europe-west1", "gke-main-labs-us-east1-b")
	if p := listing.Problems; len(p) != 1 || p[0].Place != "closed" || p[0].Code != 5 || !listing.Clusters[0].Merged {
		t.Errorf("%+v", listing)
	}
	_, contexts = listClusters(t, w.User, "gke", "--project", "labs")
	wantContexts(t, contexts, "gke-main-labs-us-east1-b")
	w.MustFail(5, []string{"clusters", "gke", "--project", "empty"}, "`gcloud services enable container.googleapis.com --project empty`")
}

func TestATakenNameCostsOnlyItsOwnCluster(t *testing.T) {
	t.Parallel()
	w, ca := newGKEWorld(t), testbed.NewCA(t).PEM
	w.gcloudLogin("dev@example.com")
	for address, at := range map[string][2]string{"192.0.2.1": {"acme", "a"}, "192.0.2.2": {"acme", "b"}, "192.0.2.3": {"acme", "c-eu"}, "192.0.2.4": {"eu-acme", "c"}, "192.0.2.5": {"acme-dev", "d"}} {
		w.google.SetCluster(at[0], "us-east1", at[1], fakegoogle.Cluster{Status: "RUNNING", Public: address, CA: ca})
	}
	w.WriteFile("~/.kube/config", "contexts: [{name: gke-b-acme-us-east1, context: {cluster: mine, user: mine}}]\n")
	for range 2 {
		listing, _ := listClusters(t, w.User, "gke", "--merge")
		config, contexts := mergedConfig(t, w.User)
		wantContexts(t, contexts, "gke-a-acme-us-east1", "gke-b-acme-us-east1", "gke-c-eu-acme-us-east1", "gke-d-acme-dev-us-east1")
		if p := listing.Problems; len(p) != 2 || p[0].Place != "b" || p[1].Place != "c-eu" {
			t.Errorf("problems: %+v", p)
		}
		if config.Contexts[contexts[1]].Cluster != "mine" || config.Clusters[contexts[2]].Server != "https://192.0.2.4" {
			t.Errorf("a name changed hands:\n%s", w.ReadFile("~/.kube/config"))
		}
	}
	const fix = "kube-cred kubeconfig --merge --name NAME gke --project acme --location us-east1 --cluster b"
	if result := w.Run("kube-cred", "clusters", "gke", "--merge"); !strings.Contains(result.Stderr, "`"+fix+"`") {
		t.Errorf("stderr:\n%s", result.Stderr)
	}
	w.MustRun("kube-cred", strings.Fields(fix)[1:]...)
	w.WriteFile("~/.kube/config", "contexts: 3\n")
	if result := w.Run("kube-cred", "clusters", "gke", "--merge"); result.Code != 2 || strings.Contains(result.Stderr, "skipped") {
		t.Errorf("with a broken file, exit %d:\n%s", result.Code, result.Stderr)
	}
}

func TestASearchThatItsFlagsLeaveEmptySaysWhy(t *testing.T) {
	t.Parallel()
	const other = "444455556666"
	w := newSSOWorld(t)
	w.aws.Assign(fakeaws.Account, "Developer")
	w.aws.Assign(other, "Developer", "ops")
	w.aws.DenyRegion(fakeaws.Account, "us-east-1")
	w.aws.DenyRegion(other, "us-east-1")
	session := []string{"clusters", "eks", "--sso-session", "work", "--region", "us-east-1"}
	wantExit(t, w.OnTerminal("kube-cred", session...), 5)
	if stderr := w.MustFail(5, session, "Developer in Team 1111, Developer in Team 4444, ops in Team 4444:"); strings.Count(stderr, "fix:") != 1 {
		t.Errorf("one policy is told of more than once:\n%s", stderr)
	}
	w.MustFail(7, append(session, "--sso-role", "developer"), "no role named developer", "did you mean --sso-role Developer?")
	w.MustFail(7, append(session, "--account", "999999999999"), "no role in account 999999999999")
	w.MustFail(5, append(session, "--sso-role", "ops"), "ops in Team 4444") // the other account is no success
	w.MustFail(2, []string{"clusters", "eks", "--sso-session", "work2"}, "did you mean work?")
	w.MustFail(2, []string{"clusters", "eks", "--profile", "opps"}, "did you mean ops?")
	w.MustFail(2, []string{"clusters", "eks", "--region", "eu-west1"}, "did you mean eu-west-1?")
	w.MustFail(4, []string{"clusters", "eks"}, "--all-profiles")
	if stderr := w.MustFail(5, []string{"clusters", "eks", "--profile", "dev"}, "is assigned"); strings.Contains(stderr, "aws sso login") {
		t.Errorf("a login would not help:\n%s", stderr)
	}
	w.credentials("[a]\n" + w.keys("a"))
	w.MustFail(7, []string{"clusters", "eks", "--profile", "a", "--account", other}, "it is in account "+fakeaws.Account)
}

func TestClustersOfAnAzureSubscription(t *testing.T) {
	t.Parallel()
	w := newAzureWorld(t)
	for _, name := range []string{"a", "b"} {
		w.azure.SetCluster(name, fakeazure.Cluster{Kubeconfig: testbed.Kubeconfig("https://"+name+".example.com", testbed.NewCA(t).PEM, testbed.Credential{})})
	}
	const suffix = "-" + fakeazure.Group + "-" + fakeazure.Subscription
	w.MustRun("kube-cred", "clusters", "aks", "--merge")
	config, contexts := mergedConfig(t, w.User)
	wantContexts(t, contexts, "aks-a"+suffix, "aks-b"+suffix)
	if args := config.AuthInfos[contexts[1]].Exec.Args; !slices.Contains(args, fakeazure.Subscription) || w.Credential(args...).Token == "" {
		t.Errorf("the context runs %q", args)
	}
	wantExit(t, w.OnTerminal("kube-cred", "clusters", "aks", "--login", "devicecode", "--tenant-id", fakeazure.Tenant, "--subscription", fakeazure.Subscription), 0, "aks-b"+suffix)
	w.MustFail(4, []string{"clusters", "aks", "--subscription", "another"}, "has no subscription")
}

func TestStatusListsKnownTargetsFromDisk(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	w.WriteConfig("targets:\n  prod: {source: eks, cluster-name: prod, region: eu-west-1}\n  idle: {source: eks, cluster-name: idle, region: eu-west-1}\n")
	w.Credential("get", "prod")
	for _, action := range []string{"stop", "start"} {
		w.MustRun("kube-cred", "daemon", action)
		status := w.MustRun("kube-cred", "status")
		if !strings.Contains(status, "prod") || strings.Contains(status, "idle") || strings.Contains(status, "No daemon") != (action == "stop") {
			t.Errorf("after daemon %s:\n%s", action, status)
		}
	}
}
