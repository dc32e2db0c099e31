//go:build unix

package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

// keepsServing asks again and again until the expiry that it was first told.
func keepsServing(t *testing.T, u *testbed.User, first testbed.Credential, args ...string) {
	t.Helper()
	for time.Until(first.Expires) > 0 {
		if result := u.Run("kube-cred", args...); result.Code != 0 && time.Until(first.Expires) > 0 {
			t.Fatalf("refused %s before the reported expiry:\n%s", time.Until(first.Expires), result.Stderr)
		}
		time.Sleep(min(200*time.Millisecond, time.Until(first.Expires)/2)) // the last moments are the hard ones
	}
}

func TestAnIngressesPageIsNoVerdict(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	aws, google := newAWSWorld(t), newGKEWorld(t)
	aws.export("alice")
	google.gcloudLogin("dev@example.com")
	for _, status := range []int{http.StatusOK, http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound} {
		front := vault.NewFront(t)
		u := testbed.NewUser(t).With("VAULT_ADDR="+front.Addr, "VAULT_TOKEN="+vault.Token(t, reader))
		vaultReads(t, u, "a", "--refresh", "1s")
		front.Intercept(fakecloud.Page(status))
		time.Sleep(1300 * time.Millisecond)
		vaultReads(t, u, "a", "--refresh", "1s")
		u.MustFail(6, vaultKV("b"))
		u.MustFail(6, vaultKV("b", "--auth", "approle", "--role-id", "r"))

		aws.aws.Intercept(fakecloud.Page(status))
		aws.MustFail(6, strings.Fields(fmt.Sprint("kubeconfig eks --region eu-west-1 --cluster-name c", status)))
		aws.MustFail(6, strings.Fields(fmt.Sprint("eks --cluster-name c --region eu-west-1 --role-arn ", fakeaws.RoleARN("r"), status)))

		google.MustRun("kube-cred", "forget", "--all")
		google.google.Intercept(fakecloud.Page(status))
		google.MustFail(6, []string{"gke"})
		google.google.Intercept(fakecloud.Page(status).Under("/clusters/"))
		google.MustFail(6, strings.Fields("kubeconfig gke --project p --location l --cluster c"))
	}
}

func TestOneServicesDoubtEndsNoMFASession(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.config("[default]\nregion = eu-west-1\nsource_profile = default\nmfa_serial = device\n" + w.keys("alice") + "role_arn = " + w.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true}))
	w.aws.SetMFACode("device", "123456")
	w.MustRun("sh", "-c", "echo 123456 | kube-cred login eks --cluster-name a")
	w.aws.Intercept(fakecloud.Interception(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("X-Amzn-Errortype", "UnrecognizedClientException")
		fakecloud.Reply(w, http.StatusForbidden, fakecloud.Object{"message": "The security token included in the request is invalid."})
		return true
	}).Under("/clusters/"))
	w.MustFail(4, strings.Fields("kubeconfig eks --cluster-name b --region af-south-1"), "UnrecognizedClientException", "not enabled in the account")
	w.signer("c")
}

func TestKeysOutliveWhatObtainedThem(t *testing.T) {
	t.Parallel()
	args := strings.Fields("eks --cluster-name c --region eu-west-1")
	t.Run("a credential_process that starts to fail", func(t *testing.T) {
		t.Parallel()
		w := newAWSWorld(t)
		w.config("[default]\n" + w.directoryHelper())
		w = w.withKeysIn(".", w.aws.Session("short", "s", 10*time.Second))
		first := w.Credential(args...)
		daemonMust(t, os.Remove(w.Path("keys.json")))
		keepsServing(t, w.User, first, args...)
	})
	t.Run("an SSO login that ends", func(t *testing.T) {
		t.Parallel()
		w := newAWSWorld(t)
		w.config("[default]\nsso_start_url = https://example.awsapps.com/start\nsso_region = eu-west-1\nsso_account_id = " + fakeaws.Account + "\nsso_role_name = dev")
		w.save(w.aws.SSOLogin(t, "https://example.awsapps.com/start", time.Hour))
		w.aws.SetSSORoleLife(10 * time.Second)
		first := w.Credential(args...)
		w.aws.EndLogins()
		keepsServing(t, w.User, first, args...)
	})
	t.Run("an instance that cannot renew its keys", func(t *testing.T) {
		t.Parallel()
		w := newAWSWorld(t)
		w.SetPairs(w.aws.Instance("node", "eu-west-1")...)
		keys := w.aws.Session("node", "overdue", time.Hour)
		w.aws.Intercept(fakecloud.Interception(func(w http.ResponseWriter, _ *http.Request) bool {
			fakecloud.Reply(w, http.StatusOK, fakecloud.Object{"Code": "Success", "AccessKeyId": keys.ID, "SecretAccessKey": keys.Secret, "Token": keys.SessionToken, "Expiration": time.Now().Add(-time.Hour)})
			return true
		}).Under("security-credentials/node"))
		if w.signer("c").ARN != keys.ARN {
			t.Error("other keys signed")
		}
	})
}

func TestProfilesOfOneSSOSessionRefreshItOnce(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	var profiles strings.Builder
	for i := range 8 {
		fmt.Fprintf(&profiles, "[profile p%d]\nsso_session = work\nsso_account_id = %s\nsso_role_name = r%[1]d\n", i, fakeaws.Account)
	}
	config := "[sso-session work]\nsso_start_url = https://example.awsapps.com/start\nsso_region = eu-west-1\n" + profiles.String()
	w.config(config)
	w.save(w.aws.SSOLogin(t, "work", -time.Minute))
	w.aws.Intercept(func(http.ResponseWriter, *http.Request) bool { time.Sleep(300 * time.Millisecond); return false })
	var callers sync.WaitGroup
	for i := range 8 {
		callers.Go(func() {
			if result := w.Run("kube-cred", "eks", "--cluster-name", "c", "--region", "eu-west-1", "--profile", fmt.Sprint("p", i)); result.Code != 0 {
				t.Error(result.Stderr)
			}
		})
	}
	callers.Wait()
	vaultWantCount(t, "refreshes", w.aws.Calls("CreateToken"), 1)
}

func TestRenewalSurvivesAnAbsentSecretIDFile(t *testing.T) {
	t.Parallel()
	vault, _ := sharedVault(t)
	secretID := daemonSingleUseSecretID(t, vault, "renewed")
	vault.Write(t, "auth/approle/role/renewed", testbed.Fields{"token_ttl": "12s"})
	u := testbed.NewUser(t).With("VAULT_ADDR=" + vault.Addr)
	flags := []string{"--auth", "approle", "--role-id", "renewed", "--secret-id-file", u.WriteFile("id", secretID)}
	vaultReads(t, u, "a", flags...)
	daemonMust(t, os.Remove(u.Path("id")))
	time.Sleep(13 * time.Second)
	u.WriteFile("id", secretID)
	vaultReads(t, u, "b", flags...)
}

func TestNoLoginErrorMeansAnAbsentCluster(t *testing.T) {
	t.Parallel()
	vault := testbed.StartVault(t, testbed.VaultOptions{})
	vault.EnableAuth(t, "jwt", "jwt")
	vault.Write(t, "auth/jwt/config", testbed.Fields{"jwt_validation_pubkeys": fakegithub.Start(t, fakegithub.Options{}).PublicKeyPEM})
	w := newAWSWorld(t)
	w.config("[default]\ncredential_process = not-installed")
	w.SetPairs("VAULT_ADDR="+vault.Addr, "JWT=a.b.c")
	for _, target := range []string{"eks --cluster-name c --region eu-west-1", "vault-kv --path secret/a --auth jwt --jwt-env JWT --auth-role unknown"} {
		if stderr := w.MustFail(125, strings.Fields("run "+target+" --gateway -- true")); strings.Contains(stderr, "no cluster yet") {
			t.Errorf("%s: %s", target, stderr)
		}
	}

	g := newGKEWorld(t)
	g.gcloudLogin("dev@example.com")
	g.Setenv("PATH", w.Getenv("PATH"))
	g.google.SetCluster("p", "l", "c", fakegoogle.Cluster{APIDisabled: true})
	if result := g.Run("kube-cred", strings.Fields("run gke --project p --location l --cluster c --gateway -- true")...); result.Code != 0 || !strings.Contains(result.Stderr, "no cluster yet") {
		t.Errorf("with the API disabled: exit %d: %s", result.Code, result.Stderr)
	}
	g.google.SetCluster("p", "l", "c", fakegoogle.Cluster{Status: "RUNNING", DNS: "gke.example.com", DNSClosed: true})
	g.MustFail(2, strings.Fields("kubeconfig gke --project p --location l --cluster c --endpoint dns"), "--enable-dns-access")
}

func TestABareDenialIsToldFromADeadToken(t *testing.T) {
	t.Parallel()
	vault, reader := sharedVault(t)
	address, err := url.Parse(vault.Addr)
	daemonMust(t, err)
	proxy := httputil.NewSingleHostReverseProxy(address)
	proxy.ModifyResponse = func(resp *http.Response) error { // as OpenBao words it
		if resp.StatusCode == http.StatusForbidden {
			resp.Body.Close()
			resp.Body = io.NopCloser(strings.NewReader(`{"errors":["permission denied"]}`))
			resp.Header.Del("Content-Length")
		}
		return nil
	}
	bao := httptest.NewServer(proxy)
	defer bao.Close()
	u := testbed.NewUser(t).With("BAO_ADDR=" + bao.URL)
	u.With("BAO_TOKEN=dead").MustFail(4, vaultKV("a"), "BAO_TOKEN")
	narrow := vault.Write(t, "auth/token/create", testbed.Fields{"policies": []string{reader}, "no_default_policy": true}).Auth.ClientToken
	u.With("BAO_TOKEN="+narrow).MustFail(5, strings.Fields("vault-oidc --role r"), "policy")
}

func TestCommandsLookTheEndpointUpAfresh(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	ca, target := testbed.NewCA(t).PEM, " eks --cluster-name c --region eu-west-1"
	for i, command := range []string{"kubeconfig" + target, "run" + target + " -- sh -c cat<$KUBECONFIG", "doctor" + target, "terraform" + target} {
		server := fmt.Sprintf("https://127.0.0.1:%d/cluster-%d", testbed.FreePort(t), i)
		w.aws.SetCluster("eu-west-1", "c", fakeaws.Cluster{Status: "ACTIVE", Server: server, CA: ca})
		if result := w.Run("kube-cred", strings.Fields(command)...); !strings.Contains(result.Stdout, server) {
			t.Errorf("%s does not have the new endpoint:\n%s", command, result.Stderr)
		}
	}
	w.aws.SetOutage(http.StatusServiceUnavailable)
	if !strings.Contains(w.MustRun("kube-cred", strings.Fields("kubeconfig"+target)...), "cluster-3") {
		t.Error("in an outage, the last endpoint is not used")
	}
}

func TestAnotherAccountIsRefused(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	w.Setenv("AWS_REGION", "eu-west-1")
	w.signer("a", "--account", fakeaws.Account)
	w.signer("b", "--account", fakeaws.Account)
	w.signer("a", "--account", fakeaws.Account, "--role-arn", w.aws.AddRole("r", fakeaws.Role{}))
	vaultWantCount(t, "questions to STS", w.aws.Calls("GetCallerIdentity"), 1)
	for _, command := range []string{"eks", "kubeconfig eks", "eks --role-arn " + fakeaws.RoleARN("r")} {
		w.MustFail(5, strings.Fields(command+" --cluster-name absent --account 444455556666"), "444455556666", fakeaws.Account)
	}
	w.MustFail(2, strings.Fields("eks --cluster-name a --account prod"), "twelve digits")
}
