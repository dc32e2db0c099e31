//go:build windows

package windows

import (
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/kube-cred/kube-cred/internal/sys"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/openid"
)

// atConsole runs kube-cred in a console, where keys are typed after each prompt.
func atConsole(t *testing.T, u *testbed.User, promptsAndKeys []string, args ...string) (screen string) {
	t.Helper()
	cmd := u.Command("typist", slices.Concat(promptsAndKeys, []string{"--", "kube-cred"}, args)...)
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_NO_WINDOW}
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	return string(output)
}

func TestAPasswordIsTypedUnseen(t *testing.T) {
	t.Parallel()
	const password = "hünter 2"
	vault, _ := testbed.Lent(t)
	vault.PutKV(t, "typed", testbed.Fields{"token": "from-vault"})
	vault.EnableAuth(t, "userpass", "userpass")
	vault.Write(t, "auth/userpass/users/alice", testbed.Fields{"password": password, "token_policies": vault.Policy(t, "read", "secret/data/typed")})
	u := testbed.NewUser(t).With("VAULT_ADDR=" + vault.Addr)
	call := []string{"vault-kv", "--path", "secret/typed", "--auth", "userpass"}
	u.MustFail(4, call, "`$env:VAULT_ADDR='"+vault.Addr+"'; kube-cred login vault-kv --path secret/typed")

	screen := atConsole(t, u, []string{"Username", "alice\r", "Password for alice", "^C"}, append([]string{"login"}, call...)...)
	if !strings.HasSuffix(screen, "exit 130, echo true\n") {
		t.Errorf("after Ctrl-C: %s", screen)
	}
	screen = atConsole(t, u, []string{"Username", "alice\r", "Password for alice", password + "\r"}, call...)
	if !strings.HasSuffix(screen, "exit 0, echo true\n") || !strings.Contains(screen, "from-vault") || strings.Contains(screen, "nter 2") {
		t.Errorf("the call failed, or showed the password: %s", strings.ReplaceAll(screen, password, "(it)"))
	}
}

// makeRelayTheDefaultBrowser works under Wine alone: Windows guards that choice.
func makeRelayTheDefaultBrowser(t *testing.T) {
	t.Helper()
	key, _, err := registry.CreateKey(registry.CLASSES_ROOT, `https\shell\open\command`, registry.ALL_ACCESS)
	if err != nil {
		t.Fatal(err)
	}
	defer key.Close()
	if err := key.SetStringValue("", `"`+filepath.Join(testbed.Bin(t), "relay.exe")+`" "%1"`); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{`ddeexec\Application`, `ddeexec\Topic`, "ddeexec"} {
		_ = registry.DeleteKey(registry.CLASSES_ROOT, `https\shell\open\`+name) // an earlier run may have
	}
}

func TestABrowserLoginOutlastsTheDaemon(t *testing.T) {
	t.Parallel()
	testbed.NeedThrowawayAccount(t)
	provider, u := openid.Start(t, time.Hour), testbed.NewUser(t)
	u.Unsetenv("KUBE_CRED_KEYRING")
	if testbed.UnderWine() {
		makeRelayTheDefaultBrowser(t)
	} else {
		u.Setenv("BROWSER", "relay")
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(testbed.ReadFile(t, provider.CAFile)))
	person := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	answerRelay(t, u, func(args []string) string {
		if resp, err := person.Get(args[0]); err != nil { // the login fails unless all of its query is there
			t.Error(err)
		} else if resp.Body.Close(); resp.StatusCode != http.StatusOK {
			t.Errorf("the browser ends at %s, with %s", resp.Request.URL.Path, resp.Status)
		}
		return ""
	})
	call := []string{"oidc", "--issuer", provider.Issuer, "--client-id", openid.PublicClient, "--issuer-ca", provider.CAFile, "--redirect-url", "http://localhost:0"}
	if screen := atConsole(t, u, nil, append([]string{"login"}, call...)...); !strings.Contains(screen, "exit 0,") {
		t.Fatal(screen)
	}
	u.KillDaemon()
	if u.Credential(call...).Token == "" || provider.Counts().SignIns != 1 {
		t.Errorf("after a restart: %+v", provider.Counts())
	}
	saved, _ := filepath.Glob(u.Getenv("LOCALAPPDATA") + `\kube-cred\state\logins\*.json`)
	if len(saved) != 1 || !sys.IsPrivate(saved[0]) || strings.Contains(u.ReadFile(saved[0]), provider.RefreshTokens()[0]) {
		t.Fatalf("want one file that is private and sealed: %q", saved)
	}
	u.MustRun("kube-cred", append([]string{"logout"}, call...)...)
	u.KillDaemon()
	u.MustFail(4, call, "kube-cred login")
}
