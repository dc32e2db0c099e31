//go:build unix

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

const gkeDeployer = "deployer@acme.iam.gserviceaccount.com"

// gkeWorld is a user whose every request for Google goes to the stand-in.
type gkeWorld struct {
	*testbed.User
	t      *testing.T
	google *fakegoogle.Server
}

func newGKEWorld(t *testing.T) gkeWorld {
	t.Helper()
	return gkeWorldOf(t, testbed.NewUser(t))
}

// plainGKEWorld has the programs of [testbed.NewPlainUser].
func plainGKEWorld(t *testing.T) gkeWorld {
	t.Helper()
	return gkeWorldOf(t, testbed.NewPlainUser(t))
}

func gkeWorldOf(t *testing.T, u *testbed.User) gkeWorld {
	t.Helper()
	w := gkeWorld{u, t, fakegoogle.Start(t)}
	w.SetPairs(w.google.Env()...)
	w.Setenv("PATH", filepath.SplitList(u.Getenv("PATH"))[0]) // a gcloud on this machine must not run
	return w
}

func gcloudLoginFile(account string) string {
	return "~/.config/gcloud/legacy_credentials/" + account + "/adc.json"
}

func gcloudSetAccount(u *testbed.User, account string) {
	u.WriteFile("~/.config/gcloud/active_config", "default")
	u.WriteFile("~/.config/gcloud/configurations/config_default", "[core]\naccount = "+account+"\n")
}

func (w gkeWorld) gcloudLogin(account string) {
	w.WriteFile(gcloudLoginFile(account), w.google.UserFile(account))
	gcloudSetAccount(w.User, account)
}

func (w gkeWorld) wantOwner(want string, flags ...string) {
	w.t.Helper()
	if got, err := w.google.Verify(w.Credential(append([]string{"gke"}, flags...)...).Token); got != want {
		w.t.Errorf("gke %q: the token is of %q (%v), want %s", flags, got, err, want)
	}
}

func TestGKETerraformImport(t *testing.T) {
	t.Parallel()
	w := newGKEWorld(t)
	w.gcloudLogin("alice@example.com")
	w.Setenv("GOOGLE_CREDENTIALS", w.google.KeyFile(t, gkeDeployer))
	cluster := testbed.SharedCluster(t, w.google.Webhook())
	cluster.MakeAdmin(t, gkeDeployer)
	if who := cluster.WhoIs(t, testbed.Credential{Token: "ya29.made-up"}); who.Username != "" {
		t.Errorf("a made-up token was admitted as %s", who.Username)
	}

	cloudImport(t, w.User, cluster, "gke")
	target := strings.Fields("gke --credentials terraform --project acme --location europe-west1 --cluster demo")
	w.MustFail(7, append([]string{"kubeconfig"}, target...), "--location")
	w.google.SetCluster("acme", "europe-west1", "demo", fakegoogle.Cluster{Status: "RUNNING", Public: cluster.Server, CA: cluster.CA})
	cloudKubectl(t, w.User, target, gkeDeployer)
	if calls := w.google.Calls("token"); calls != 1 {
		t.Errorf("%d token requests, want 1", calls)
	}
}

func TestGKETakesTheOfficialPluginsFlags(t *testing.T) {
	t.Parallel()
	w := newGKEWorld(t)
	w.gcloudLogin("bob@example.com")
	w.gcloudLogin("alice@example.com")
	w.WriteFile("~/.config/gcloud/application_default_credentials.json", w.google.UserFile("carol@example.com"))
	w.google.AllowImpersonation("alice@example.com", gkeDeployer)
	w.wantOwner("alice@example.com", "-v", "4", "--project=acme")
	w.wantOwner("bob@example.com", "--account=bob@example.com")
	w.wantOwner("carol@example.com", "--use_application_default_credentials")
	w.wantOwner(gkeDeployer, "--impersonate_service_account="+gkeDeployer)
	w.MustFail(2, []string{"gke", "--use_edge_cloud"}, "Edge")
}

func TestGKEExternalAccountsAreTheCallers(t *testing.T) {
	t.Parallel()
	w := newGKEWorld(t)
	w.MustRun("kube-cred", "daemon", "start")
	w.Setenv("GOOGLE_CREDENTIALS", w.google.ExternalFile(`{"file":"jwt"}`, ""))
	for _, job := range []string{"one", "two"} {
		w.Dir = strings.TrimSuffix(w.WriteFile("~/"+job+"/jwt", w.google.SubjectToken(job)), "/jwt")
		w.wantOwner(job)
	}

	program := w.WriteFile("mint", `#!/bin/sh
echo '{"version":1,"success":true,"token_type":"urn:ietf:params:oauth:token-type:jwt","id_token":"'$JOB_JWT'"}'`)
	w.Setenv("GOOGLE_CREDENTIALS", w.google.ExternalFile(fmt.Sprintf(`{"executable":{"command":%q}}`, program), ""))
	w.MustFail(4, []string{"gke"}, "GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES")
	for _, job := range []string{"three", "four"} {
		w.SetPairs("GOOGLE_EXTERNAL_ACCOUNT_ALLOW_EXECUTABLES=1", "JOB_JWT="+w.google.SubjectToken(job))
		w.wantOwner(job)
	}
}

func TestGKEReportsWhatIsLeftOfTheMachinesToken(t *testing.T) {
	t.Parallel()
	w := newGKEWorld(t)
	w.google.SetMachine(gkeDeployer, 4*time.Minute)
	w.wantOwner(gkeDeployer)
	asked := w.google.Calls("metadata")
	if left := time.Until(w.Credential("gke").Expires); left > 4*time.Minute || w.google.Calls("metadata") != asked {
		t.Errorf("%v left, after %d more requests", left, w.google.Calls("metadata")-asked)
	}
}

func TestGKEHonoursAProxyAndCASetAfterTheDaemonStarted(t *testing.T) {
	t.Parallel()
	w, wrong := gkeWorld{testbed.NewUser(t), t, fakegoogle.Start(t)}, fakegoogle.Start(t)
	w.Setenv("PATH", testbed.Bin(t))
	w.gcloudLogin("alice@example.com")
	w.google.AllowImpersonation("alice@example.com", gkeDeployer)
	w.google.SetCluster("acme", "europe-west1", "demo", fakegoogle.Cluster{Status: "RUNNING", DNS: "demo.gke.goog"})
	w.SetPairs("HTTPS_PROXY="+wrong.URL, "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE="+wrong.CAFile)
	w.MustRun("kube-cred", "daemon", "start")

	args := strings.Fields("kubeconfig gke --project acme --location europe-west1 --cluster demo --impersonate_service_account " + gkeDeployer)
	w.Setenv("HTTPS_PROXY", w.google.URL)
	w.MustFail(6, args, "oauth2.googleapis.com", "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE")
	w.Setenv("CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE", w.google.CAFile)
	if kubeconfig := w.MustRun("kube-cred", args...); !strings.Contains(kubeconfig, "https://demo.gke.goog") || strings.Contains(kubeconfig, "certificate-authority") {
		t.Errorf("want the DNS endpoint and no CA:\n%s", kubeconfig)
	}
}
