//go:build unix

package e2e

import (
	"crypto/rsa"
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakecloud"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegithub"
)

const (
	azureApp    = "33333333-3333-3333-3333-333333333333"
	azureSecret = "azure~secret.hunter2"
)

// azureWorld has one application, which accepts each kind of proof.
type azureWorld struct {
	*testbed.User
	azure  *fakeazure.Server
	github *fakegithub.Server
}

func newAzureWorld(t *testing.T) azureWorld {
	t.Helper()
	return azureWorldOf(t, testbed.NewUser(t))
}

// plainAzureWorld has the programs of [testbed.NewPlainUser].
func plainAzureWorld(t *testing.T) azureWorld {
	t.Helper()
	return azureWorldOf(t, testbed.NewPlainUser(t))
}

func azureWorldOf(t *testing.T, u *testbed.User) azureWorld {
	t.Helper()
	w := azureWorld{azure: fakeazure.Start(t), github: fakegithub.Start(t, fakegithub.Options{})}
	w.User = withBrowser(u, w.azure.CAFile).With(w.azure.Env()...)
	w.MustRun("openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=app", "-keyout", "key.pem", "-out", "cert.pem")
	w.MustRun("openssl", "pkcs12", "-export", "-keypbe", "PBE-SHA1-3DES", "-certpbe", "PBE-SHA1-3DES", "-macalg", "sha1", "-inkey", "key.pem", "-in", "cert.pem", "-out", "app.pfx", "-passout", "pass:open")
	w.WriteFile("app.pem", w.ReadFile("cert.pem")+w.ReadFile("key.pem"))
	pair, err := tls.LoadX509KeyPair(w.Path("cert.pem"), w.Path("key.pem"))
	fakecloud.Check(t, err)
	key, _ := pair.Leaf.PublicKey.(*rsa.PublicKey)
	w.azure.SetApp(azureApp, fakeazure.App{Secret: azureSecret, CertificateKey: key, Federated: func(jwt string) bool {
		claims, err := w.github.Verify(jwt)
		return err == nil && claims.Audience == "api://AzureADTokenExchange"
	}})
	w.WriteFile("jwt", w.github.Mint("api://AzureADTokenExchange"))
	w.Setenv("PATH", filepath.Dir(w.WriteFile("~/bin/az", w.azure.CLI()))+":"+w.Getenv("PATH"))
	w.WriteFile("~/.azure/azureProfile.json", fakeazure.Profile("cli@example.com"))
	return w
}

func aksCluster(name string, more ...string) []string {
	return append([]string{"aks", "--subscription", fakeazure.Subscription, "--resource-group", fakeazure.Group, "--cluster-name", name}, more...)
}

func TestAKSAsksAsTheRealKubeloginDoes(t *testing.T) {
	t.Parallel()
	w, kubelogin := plainAzureWorld(t), testbed.Tool(t, "azure", "kubelogin")
	app, tenant := "--client-id="+azureApp, "--tenant-id="+fakeazure.Tenant
	ids := []string{"AZURE_CLIENT_ID=" + azureApp, "AZURE_TENANT_ID=" + fakeazure.Tenant}
	workload := append(slices.Clone(ids), "AZURE_AUTHORITY_HOST=https://login.microsoftonline.com/")
	for _, c := range []struct {
		name      string
		args, env []string
	}{
		{"the Azure CLI", []string{"--login=azurecli"}, nil},
		{"a secret", []string{"--login=spn", app, tenant}, []string{"AAD_SERVICE_PRINCIPAL_CLIENT_SECRET=" + azureSecret}},
		{"variables over flags", []string{"--login=spn", "--client-id=other", "--tenant-id=other"}, append(ids, "AZURE_CLIENT_SECRET="+azureSecret)},
		{"Terraform's variables", []string{"--login=spn", "--use-azurerm-env-vars"}, []string{"ARM_CLIENT_ID=" + azureApp, "ARM_TENANT_ID=" + fakeazure.Tenant, "ARM_CLIENT_SECRET=" + azureSecret, "AZURE_CLIENT_ID=other"}},
		{"a method from a variable", []string{"--login=azurecli", app, tenant}, []string{"AAD_LOGIN_METHOD=spn", "AZURE_CLIENT_SECRET=" + azureSecret}},
		{"a PEM certificate", []string{"--login=spn", app, tenant, "--client-certificate=" + w.Path("app.pem")}, nil},
		{"a PFX certificate over a secret", []string{"--login=spn", app, tenant}, []string{"AZURE_CLIENT_CERTIFICATE_PATH=" + w.Path("app.pfx"), "AZURE_CLIENT_CERTIFICATE_PASSWORD=open", "AZURE_CLIENT_SECRET=" + azureSecret}},
		{"the US government's cloud", []string{"--login=spn", "--environment=AzureUSGovernmentCloud"}, append(ids, "AZURE_CLIENT_SECRET="+azureSecret)},
		{"China's cloud", []string{"--login=spn", "--environment=AzureChinaCloud"}, append(ids, "AZURE_CLIENT_SECRET="+azureSecret)},
		{"a pod's JWT", []string{"--login=workloadidentity"}, append(workload, "AZURE_FEDERATED_TOKEN_FILE="+w.Path("jwt"))},
		{"GitHub's JWT", []string{"--login=workloadidentity"}, slices.Concat(workload, w.github.Env())},
		{"the machine's identity", []string{"--login=msi"}, nil},
		{"an assigned identity", []string{"--login=msi", app}, nil},
		{"a device code", []string{"--login=devicecode", "--client-id=" + fakeazure.PublicClient, tenant}, nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			u := w.In(t).With(c.env...)
			w.azure.TakeGrants()
			theirs := testbed.ParseCredential(t, u.MustRun(kubelogin, append([]string{"get-token", "--server-id", fakeazure.ServerID, "--cache-dir", t.TempDir()}, c.args...)...))
			want, target := w.azure.TakeGrants(), append([]string{"aks"}, c.args...)
			u.MustRun("kube-cred", "forget", "--all", "--logins")
			if c.args[0] == "--login=devicecode" {
				signIn(t, u, target...)
				want = want[:1] // kubelogin then renews it at once
			}
			ours := u.Credential(target...)
			if again := u.Credential(target...); again != ours || w.azure.Owner(ours.Token) == "" || w.azure.Owner(ours.Token) != w.azure.Owner(theirs.Token) {
				t.Errorf("we are %q and kubelogin %q, or ours is not cached", w.azure.Owner(ours.Token), w.azure.Owner(theirs.Token))
			}
			if got := w.azure.TakeGrants(); !slices.Equal(got, want) {
				t.Errorf("we were granted %+v, and kubelogin %+v", got, want)
			}
		})
	}
}

func TestAKSPicksTheIdentityOfTheAzurermProvider(t *testing.T) {
	t.Parallel()
	w := plainAzureWorld(t)
	app := w.With("ARM_CLIENT_ID="+azureApp, "ARM_TENANT_ID="+fakeazure.Tenant)
	for proof, u := range map[string]*testbed.User{
		"cli":         w.With("AZURE_CLIENT_ID="+azureApp, "AZURE_CLIENT_SECRET="+azureSecret),
		"managed":     app.With("ARM_USE_MSI=true"),
		"federated":   app.With(append(w.github.Env(), "ARM_USE_MSI=true", "ARM_USE_OIDC=true")...),
		"secret":      app.With("ARM_USE_OIDC=true", "ARM_OIDC_TOKEN_FILE_PATH=jwt", "ARM_CLIENT_SECRET="+azureSecret),
		"certificate": app.With("ARM_CLIENT_SECRET="+azureSecret, "ARM_CLIENT_CERTIFICATE_PATH=app.pfx", "ARM_CLIENT_CERTIFICATE_PASSWORD=open"),
	} {
		u.Credential("aks")
		if got := w.azure.TakeGrants(); len(got) != 1 || got[0].Proof != proof {
			t.Errorf("granted %+v, want one for the proof %s", got, proof)
		}
	}
	w.MustRun("openssl", "pkcs12", "-export", "-keypbe", "AES-256-CBC", "-certpbe", "AES-256-CBC", "-macalg", "sha256", "-inkey", "key.pem", "-in", "cert.pem", "-out", "aes.pfx", "-passout", "pass:open")
	for _, file := range []string{"aes.pfx", "app.pem"} {
		app.With("ARM_CLIENT_CERTIFICATE_PATH="+file, "ARM_CLIENT_CERTIFICATE_PASSWORD=open").Credential("aks")
		if got := w.azure.TakeGrants(); len(got) != 1 || got[0].Proof != "certificate" {
			t.Errorf("%s: granted %+v", file, got)
		}
	}
	app.With("ARM_CLIENT_CERTIFICATE_PATH=aes.pfx", "ARM_CLIENT_CERTIFICATE_PASSWORD=wrong").MustFail(4, []string{"aks"}, "password incorrect")
	if said := app.With("ARM_CLIENT_SECRET=wrong-hunter2").MustFail(4, []string{"aks"}, "AADSTS7000215"); strings.Contains(said, "hunter2") {
		t.Error("the error quotes the secret")
	}
	w.azure.Intercept(fakecloud.Page(http.StatusForbidden))
	app.With("ARM_CLIENT_SECRET=another").MustFail(6, []string{"aks"})
}

func TestASwitchInTheAzureCLIShowsOnTheNextCall(t *testing.T) {
	t.Parallel()
	w := plainAzureWorld(t)
	for _, name := range []string{"first@example.com", "second@example.com"} {
		w.WriteFile("~/.azure/azureProfile.json", fakeazure.Profile(name))
		for _, dir := range []string{"a", "b", "a"} {
			if got := w.azure.Owner(inDirectory(w.User, dir, map[string]string{"main.tf": ""}).Credential("aks").Token); got != name {
				t.Errorf("the token is %q's, want %s's", got, name)
			}
		}
		if runs := len(w.azure.TakeGrants()); runs != 1 {
			t.Errorf("az ran %d times", runs)
		}
	}
	w.WriteFile("~/.azure/azureProfile.json", `{"subscriptions": []}`)
	w.MustFail(4, []string{"aks"}, "az login")
}

func TestAPersonsEntraLoginRenewsItselfAndFindsClusters(t *testing.T) {
	t.Parallel()
	w := newAzureWorld(t)
	w.azure.Life = 4 * time.Second
	w.SetPairs(testbed.StartKeyring(t).Env)
	w.azure.SetCluster("demo", fakeazure.Cluster{Kubeconfig: testbed.Kubeconfig("https://demo.example.com", testbed.NewCA(t).PEM, testbed.Credential{})})
	target := aksCluster("demo", "--login", "interactive", "--tenant-id", fakeazure.Tenant)
	w.MustFail(4, target, "kube-cred login aks")
	signIn(t, w.User, target...)
	w.MustRun("kube-cred", "daemon", "stop")
	if kubeconfig := w.MustRun("kube-cred", append([]string{"kubeconfig"}, target...)...); !strings.Contains(kubeconfig, "https://demo.example.com") {
		t.Errorf("the kubeconfig is\n%s", kubeconfig)
	}
	testbed.Eventually(t, "the person's token, before it expires", func() bool { return w.azure.Owner(w.Credential(target...).Token) == fakeazure.Person })
	if grants := w.azure.TakeGrants(); len(grants) < 4 || grants[0].Proof != "browser" || slices.ContainsFunc(grants[1:], func(g fakeazure.Grant) bool { return g.Proof != "refresh" }) {
		t.Errorf("granted %+v, want one login and then renewals", grants)
	}
}

func TestAKSClustersAreFoundAndAbsentOnesWaitedFor(t *testing.T) {
	t.Parallel()
	w, ca := newAzureWorld(t), testbed.NewCA(t)
	w.MustFail(7, aksCluster("demo"), "no AKS cluster")
	w.MustFail(7, slices.Replace(aksCluster("demo"), 4, 5, "unmade"), "no AKS cluster")
	w.MustFail(5, slices.Replace(aksCluster("demo", "--login", "msi"), 2, 3, "mistyped"), "SubscriptionNotFound")
	w.azure.SetCluster("new", fakeazure.Cluster{State: "Creating"})
	w.MustFail(7, aksCluster("new"), "Creating")
	w.azure.Intercept(fakecloud.Page(http.StatusNotFound).Under("/subscriptions/"))
	w.MustFail(6, aksCluster("behind-a-proxy"))
	w.azure.Intercept(nil)

	s := newGatewayStack(t, w.User, testbed.TerraformCurrent, aksCluster("demo")...)
	s.User.WriteFile("main.tf", s.User.MustRun("kube-cred", append([]string{"terraform", "--gateway", "--gateway-port", strconv.Itoa(testbed.FreePort(t)), "--kubernetes-version", "1.34"}, aksCluster("demo")...)...)+
		gatewayPausing()+"\n"+gatewayConfigMap("made", "terraform_data.pause"))
	s.plain = true
	s.MustRun("init")
	s.User.MustRun("kube-cred", "gateway", "init")
	apply := s.applyUntilPaused()
	cluster := testbed.StartCluster(t, testbed.ClusterOptions{TokenWebhook: w.azure.Webhook(), ClientCA: ca.PEM})
	cluster.MakeAdmin(t, "cli@example.com")
	kubeconfig := func(credential testbed.Credential) string {
		return testbed.Kubeconfig(cluster.Server, cluster.CA, credential)
	}
	w.azure.SetCluster("demo", fakeazure.Cluster{Kubeconfig: kubeconfig(testbed.Credential{}), AdminKubeconfig: kubeconfig(ca.Issue(t, "masterclient"))})
	gatewayWant(t, apply.finish(), 0, "2 added")

	w.azure.SetCluster("local", fakeazure.Cluster{LocalAccounts: true, Kubeconfig: kubeconfig(ca.Issue(t, "clusterUser"))})
	cloudKubectl(t, w.User, aksCluster("demo"), "cli@example.com")
	cloudKubectl(t, w.User, aksCluster("demo", "--admin"), "masterclient")
	cloudKubectl(t, w.User, aksCluster("local"), "clusterUser")
	w.MustFail(5, aksCluster("local", "--admin"), "AuthorizationFailed", "Admin Role")
	w.MustRun("kube-cred", append([]string{"doctor"}, aksCluster("demo")...)...)

	w.WriteFile("~/.kube/config", fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: c, contexts: [{name: c, context: {cluster: c, user: c}}],
  clusters: [{name: c, cluster: {server: %q, certificate-authority: %q}}],
  users: [{name: c, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: %q,
    args: [get-token, -l, spn, --server-id, %s, --client-id, %s, -t, %s, --client-secret, %q]}}}]}`,
		cluster.Server, cluster.CAFile, testbed.Tool(t, "azure", "kubelogin"), fakeazure.ServerID, azureApp, fakeazure.Tenant, azureSecret))
	for range 2 {
		if got := w.MustRun(testbed.Tool(t, "main", "kubectl"), "auth", "whoami", "-o", "jsonpath={.status.userInfo.username}"); got != azureApp {
			t.Errorf("kubectl is %q", got)
		}
		if said := w.MustRun("kube-cred", "adopt"); strings.Contains(said+w.ReadFile("~/.kube/config"), azureSecret) {
			t.Error("adopt shows the secret, or leaves it in the kubeconfig")
		}
	}
}
