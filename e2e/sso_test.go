//go:build unix

package e2e

import (
	"crypto/sha1"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const ssoPortal = "sso_start_url = " + fakeaws.StartURL + "\nsso_region = eu-west-1\n"

func ssoProfile(name, role, portal string) string {
	return fmt.Sprintf("[profile %s]\nregion = eu-west-1\nsso_account_id = %s\nsso_role_name = %s\n%s", name, fakeaws.Account, role, portal)
}

// newSSOWorld has the profiles dev and ops of one session, and the older profile
// old. Its browser approves every page, but waits while the file "away" exists.
func newSSOWorld(t *testing.T) awsWorld {
	t.Helper()
	w := newAWSWorld(t)
	w.config("[sso-session work]\n" + ssoPortal + ssoProfile("dev", "dev", "sso_session = work\n") + ssoProfile("ops", "ops", "sso_session = work\n") + ssoProfile("old", "old", ssoPortal))
	w.WriteFile("tabs", "")
	w.Setenv("BROWSER", w.WriteFile("my browser", `#!/bin/sh
echo tab >>tabs
while [ -e away ]; do sleep 0.05; done
curl -sL -m 60 --cacert "$AWS_CA_BUNDLE" "$1" >/dev/null 2>&1 &
`))
	return w
}

func (w awsWorld) wantTabs(want int) {
	w.t.Helper()
	if got := strings.Count(w.ReadFile("tabs"), "tab"); got != want {
		w.t.Errorf("%d browser tabs, want %d", got, want)
	}
}

func wantExit(t *testing.T, term *testbed.Terminal, want int, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		term.Expect(phrase)
	}
	if got := term.Wait(); got != want {
		t.Fatalf("exit %d, want %d:\n%s", got, want, term.Screen())
	}
}

func loginTo(profile string, flags ...string) []string {
	return append([]string{"login", "eks", "--cluster-name", "demo", "--profile", profile}, flags...)
}

func (w awsWorld) wantRole(program, profile string) {
	w.t.Helper()
	result := w.Run(program, "eks", "get-token", "--cluster-name", "demo", "--profile", profile)
	if got := w.outcome(result, ""); !strings.HasPrefix(got, "assumed-role/"+profile+"/") {
		w.t.Errorf("%s with the profile %s: %s\n%s", program, profile, got, result.Stderr)
	}
}

func TestSSOLoginAlsoServesTheAWSCLI(t *testing.T) {
	t.Parallel()
	cli, w := testbed.Tool(t, "aws", "aws"), newSSOWorld(t)
	w.MustFail(4, loginTo("dev"), "no terminal")
	wantExit(t, w.OnTerminal("kube-cred", loginTo("dev")...), 0, "the SSO session work", "code_challenge=", "logged in as")
	w.wantRole(cli, "dev")
	wantExit(t, w.OnTerminal("kube-cred", loginTo("ops")...), 0, "logged in as")
	w.wantTabs(1)

	saved := fmt.Sprintf("~/.aws/sso/cache/%x.json", sha1.Sum([]byte("work")))
	if info, err := os.Stat(w.Path(saved)); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatalf("the saved login: %v, %v", info, err)
	}
	w.WriteFile(saved, regexp.MustCompile(`"expiresAt":"\d+`).ReplaceAllString(w.ReadFile(saved), `"expiresAt":"2020`))
	w.wantRole(cli, "ops")
	if calls := w.aws.Calls("CreateToken"); calls != 2 {
		t.Errorf("%d CreateToken calls, want our login and the CLI's refresh of it", calls)
	}

	wantExit(t, w.OnTerminal("kube-cred", loginTo("dev", "--force")...), 0)
	w.wantTabs(2)
	w.aws.EndLogins()
	wantExit(t, w.OnTerminal("kube-cred", loginTo("ops")...), 0)
	w.wantTabs(3)

	wantExit(t, w.OnTerminal("kube-cred", loginTo("old")...), 0, "user_code=")
	w.wantRole(cli, "old")
}

// This also shows that the stand-in takes what the real client sends.
func TestTheAWSCLIsOwnLoginServesUs(t *testing.T) {
	t.Parallel()
	cli := testbed.Tool(t, "aws", "aws")
	for _, flags := range []string{"", "--use-device-code"} {
		w := newSSOWorld(t)
		w.MustRun(cli, strings.Fields("sso login --profile dev "+flags)...)
		w.wantRole("kube-cred", "dev")
	}
}

func TestSSOLoginWithADeviceCode(t *testing.T) {
	t.Parallel()
	cli, w := testbed.Tool(t, "aws", "aws"), newSSOWorld(t)
	answer := func(term *testbed.Terminal) *testbed.Terminal {
		term.Expect("enter this code")
		polls := w.aws.Calls("CreateToken")
		testbed.Eventually(t, "a poll before the approval", func() bool { return w.aws.Calls("CreateToken") > polls })
		w.MustRun("curl", "-sf", regexp.MustCompile(`http\S+`).FindString(term.Screen()))
		return term
	}
	w.aws.DenyLogins(true)
	wantExit(t, answer(w.With("BROWSER=").OnTerminal("kube-cred", loginTo("dev")...)), 5, "refused the login")
	w.aws.DenyLogins(false)
	wantExit(t, answer(w.OnTerminal("kube-cred", loginTo("dev", "--no-browser")...)), 0, "logged in")
	w.wantRole(cli, "dev")
	w.wantTabs(0)
}
