//go:build windows

package windows

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

// relayed is what the program relay was run with.
type relayed struct {
	mu   sync.Mutex
	runs [][]string
}

// answerRelay has the program relay print what answer returns, for this user.
func answerRelay(t *testing.T, u *testbed.User, answer func(args []string) string) *relayed {
	t.Helper()
	r := &relayed{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		_ = req.ParseForm()
		r.mu.Lock()
		r.runs = append(r.runs, req.Form["args"])
		r.mu.Unlock()
		fmt.Fprint(w, answer(req.Form["args"]))
	}))
	t.Cleanup(server.Close)
	u.Setenv("RELAY_URL", server.URL)
	return r
}

// want checks the arguments of each run since it was last called.
func (r *relayed) want(t *testing.T, runs ...[]string) {
	t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if !slices.EqualFunc(r.runs, runs, slices.Equal) {
		t.Errorf("the program ran with %q, want %q", r.runs, runs)
	}
	r.runs = nil
}

// installBatchFile puts one on PATH that hands its arguments to relay, as az.cmd does to Python.
func installBatchFile(t *testing.T, u *testbed.User, name string) string {
	t.Helper()
	dir := u.Path("~/Program Files (x86)")
	u.Setenv("PATH", dir+";"+u.Getenv("PATH"))
	u.WriteFile(filepath.Join(dir, name), "#!/bin/sh\n") // its twin, for Git Bash
	return testbed.WriteScript(t, filepath.Join(dir, name), "", "if exist \"%~f0\" (\n  relay %*\n)")
}

func wantAWSUser(t *testing.T, u *testbed.User, aws *fakeaws.Server, name string) {
	t.Helper()
	token := u.Credential("eks", "--cluster-name", "demo", "--region", "eu-west-1").Token
	if signer, err := aws.Verify(token, "aws", "demo"); err != nil || !strings.HasSuffix(signer.ARN, "/"+name) {
		t.Errorf("the token is that of %q, want %s: %v", signer.ARN, name, err)
	}
}

func TestAWSProfilesAndProcesses(t *testing.T) {
	t.Parallel()
	aws, u := fakeaws.Start(t), testbed.NewUser(t)
	u.SetPairs(aws.Env()...)
	u.Setenv("HOME", u.Dir) // which the AWS CLI ignores
	carol := aws.AddUser("carol")
	process := answerRelay(t, u, func([]string) string {
		return fmt.Sprintf(`{"Version":1,"AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":"2100-01-01T00:00:00Z"}`+"\r\n", carol.ID, carol.Secret)
	})
	script := installBatchFile(t, u, "get keys")
	u.WriteFile("~/.aws/config", strings.ReplaceAll("[profile alice]\n"+aws.AddUser("alice").INI()+"[profile bob]\n"+aws.AddUser("bob").INI()+
		`[profile carol]`+"\n"+`credential_process = "`+script+`" C:\new\table "a b" x&echo`+"\n", "\n", "\r\n"))

	wantAWSUser(t, u.With("aws_profile=alice"), aws, "alice")
	wantAWSUser(t, u.With("Aws_Profile=bob"), aws, "bob")
	wantAWSUser(t, u.With("AWS_PROFILE=carol", "WT_SESSION=1"), aws, "carol")
	wantAWSUser(t, u.With("aws_profile=carol", "wt_session=2"), aws, "carol")
	process.want(t, []string{`C:\new\table`, "a b", "x&echo"})
}

func TestAzGetsItsArgumentsAsText(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	u.SetPairs(fakeazure.Start(t).Env()...)
	az := answerRelay(t, u, func(args []string) string {
		return fmt.Sprintf(`{"accessToken":"for-%x","expires_on":4102444800}`+"\r\n", args[5])
	})
	installBatchFile(t, u, "az")
	testbed.WriteScript(t, u.Path("az"), "", "exit /b 1") // the working directory supplies no program
	u.WriteFile("~/.azure/azureProfile.json", fakeazure.Profile("alice"))
	for _, server := range []string{"x&echo", `a|b ^(c) d\`} {
		if token := u.Credential("aks", "--login", "azurecli", "--server-id", server).Token; token != fmt.Sprintf("for-%x", server) {
			t.Errorf("the token for %s is %q", server, token)
		}
		az.want(t, []string{"account", "get-access-token", "-o", "json", "--resource", server, "--subscription", fakeazure.Subscription})
	}
	for _, server := range []string{"%PATH%", `x"&echo`} {
		u.MustFail(2, []string{"aks", "--login", "azurecli", "--server-id", server}, "az.cmd: cmd.exe would act on")
	}
	az.want(t)
}

func TestGcloudsLoginsAreInAppData(t *testing.T) {
	t.Parallel()
	const alice, bob = "alice@example.com", "bob@example.com"
	google, u := fakegoogle.Start(t), testbed.NewUser(t)
	u.SetPairs(google.Env()...)
	gcloud := answerRelay(t, u, func([]string) string {
		return fmt.Sprintf(`{"credential":{"access_token":%q,"token_expiry":"2100-01-01T00:00:00Z"}}`, google.AccessToken(bob))
	})
	installBatchFile(t, u, "gcloud")
	u.WriteFile(u.Getenv("APPDATA")+`\gcloud\configurations\config_default`, "[core]\r\naccount = "+alice+"\r\n")
	u.WriteFile(u.Getenv("APPDATA")+`\gcloud\legacy_credentials\`+alice+`\adc.json`, google.UserFile(alice))
	for want, shell := range map[string]*testbed.User{alice: u, bob: u.With("cloudsdk_core_account=" + bob)} {
		if got, err := google.Verify(shell.Credential("gke").Token); got != want {
			t.Errorf("the token is that of %q, want %s: %v", got, want, err)
		}
	}
	gcloud.want(t, []string{"config", "config-helper", "--format=json", "--account=" + bob})
}

func TestVaultsTokenHelperAndHome(t *testing.T) {
	t.Parallel()
	vault, _ := testbed.Lent(t)
	vault.PutKV(t, "helped", testbed.Fields{"token": "from-vault"})
	u := testbed.NewUser(t).With("vault_addr=" + vault.Addr)
	helper := answerRelay(t, u, func([]string) string { return vault.RootToken + "\r\n" })
	u.WriteFile("~/.vault", fmt.Sprintf("token_helper = %q\r\n", installBatchFile(t, u, "token helper")))
	u.WriteFile(`other\.vault-token`, vault.RootToken+"\r\n")
	for _, shell := range []*testbed.User{u, u.With("HOME=" + u.Path("other"))} {
		if token := shell.Credential("vault-kv", "--path", "secret/helped").Token; token != "from-vault" {
			t.Errorf("the token is %q", token)
		}
	}
	helper.want(t, []string{"get"})
}

func TestAnotherPluginThatIsABatchFile(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t)
	plugin := answerRelay(t, u, func([]string) string {
		return `{"apiVersion":"client.authentication.k8s.io/v1beta1","kind":"ExecCredential","status":{"token":"wrapped"}}` + "\r\n"
	})
	installBatchFile(t, u, "plugin")
	if token := u.Credential("exec", "--", `..\home\Program Files (x86)\plugin`, "x&echo>ran", `C:\a b\`).Token; token != "wrapped" {
		t.Errorf("the token is %q", token)
	}
	if _, err := os.Stat(u.Path("ran")); err == nil {
		t.Error("an argument was run")
	}
	u.MustFail(2, []string{"exec", "--", "plugin", "!PATH!"}, "cannot pass argument 1")
	plugin.want(t, []string{"x&echo>ran", `C:\a b\`})

	var childEnded atomic.Bool
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, req *http.Request) {
		_ = req.ParseForm()
		<-req.Context().Done()
		childEnded.Store(true)
	}))
	defer silent.Close()
	defer silent.CloseClientConnections()
	u.With("KUBE_CRED_TIMEOUT=10s", "RELAY_URL="+silent.URL).MustFail(6, []string{"exec", "--", "plugin"}, "did not finish in time")
	testbed.Eventually(t, "the batch file's child to end", childEnded.Load)
}
