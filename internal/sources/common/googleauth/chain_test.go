package googleauth_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/googleauth"
	"github.com/kube-cred/kube-cred/internal/sys/caller"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
)

const (
	alice, bob = "alice@example.com", "bob@example.com"
	robot      = "robot@acme.iam.gserviceaccount.com"
	deployer   = "deployer@acme.iam.gserviceaccount.com"
	node       = "1-compute@developer.gserviceaccount.com"
	gcloudDir  = ".config/gcloud/"
	adcFile    = gcloudDir + "application_default_credentials.json"
	// secret is what no error may quote.
	secret = "hunter2"
)

// shell is a caller whose every request goes to the stand-in.
type shell struct {
	*testing.T
	google  *fakegoogle.Server
	home    string
	env     []string
	options googleauth.Options
}

func newShell(t *testing.T) *shell {
	t.Helper()
	s := &shell{T: t, google: fakegoogle.Start(t), home: t.TempDir()}
	s.export(slices.Concat(s.google.Env(), testbed.HomeEnv(s.home), []string{"PATH=" + s.home + "/bin"})...)
	return s
}

// export puts the pairs first, where they win.
func (s *shell) export(pairs ...string) { s.env = append(pairs, s.env...) }

func (s *shell) write(path, content string) string {
	return testbed.WriteFile(s, filepath.Join(s.home, path), content)
}

func (s *shell) configure(text string) { s.write(gcloudDir+"configurations/config_default", text) }

// gcloudLogin does what `gcloud auth login` does.
func (s *shell) gcloudLogin(account string) {
	s.write(gcloudDir+"legacy_credentials/"+account+"/adc.json", s.google.UserFile(account))
	s.configure("[core]\naccount = " + account + "\n")
}

// installGcloud installs one that has a token for the account's own use alone.
func (s *shell) installGcloud(account string) {
	reply := fmt.Sprintf(`{"credential":{"access_token":%q,"token_expiry":"2100-01-01T00:00:00Z"}}`, s.google.AccessToken(account))
	testbed.WriteScript(s, s.home+"/bin/gcloud",
		`[ "$*" = "config config-helper --format=json --account=`+account+`" ] && [ "${CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT-unset}" = "" ] || exit 1
echo '`+reply+`'`,
		`if not "%1 %2 %~3 %~4 %CLOUDSDK_AUTH_IMPERSONATE_SERVICE_ACCOUNT%"=="config config-helper --format=json --account=`+account+` " exit /b 1
echo `+reply)
}

func (s *shell) chain() (*googleauth.Chain, error) {
	return googleauth.Choose(caller.New(s.env, s.home), s.options)
}

func (s *shell) mustChain() *googleauth.Chain {
	s.Helper()
	chain, err := s.chain()
	if err != nil {
		s.Fatal(err)
	}
	return chain
}

func (s *shell) token() (googleauth.Token, error) {
	chain, err := s.chain()
	if err != nil {
		return googleauth.Token{}, err
	}
	return chain.Token(s.Context())
}

// The stand-in names an account only if the token has the e-mail scope, so each
// row shows that too.
func TestWhoseToken(t *testing.T) {
	for name, row := range map[string]struct {
		want    string
		prepare func(*shell)
	}{
		"gcloud's account beats ADC and Terraform's variables": {alice, func(s *shell) {
			s.gcloudLogin(alice)
			s.export("GOOGLE_APPLICATION_CREDENTIALS="+s.write(adcFile, s.google.UserFile(bob)), "GOOGLE_OAUTH_ACCESS_TOKEN=x", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT="+robot)
		}},
		"--account beats the active one and a token": {bob, func(s *shell) {
			s.gcloudLogin(bob)
			s.gcloudLogin(alice)
			s.export("CLOUDSDK_AUTH_ACCESS_TOKEN=x")
			s.options.Account = bob
		}},
		"a variable beats the property": {bob, func(s *shell) { s.gcloudLogin(bob); s.gcloudLogin(alice); s.export("CLOUDSDK_CORE_ACCOUNT=" + bob) }},
		"the active configuration": {bob, func(s *shell) {
			s.gcloudLogin(bob)
			s.gcloudLogin(alice)
			s.write(gcloudDir+"configurations/config_work", "\ufeff[core]\r\naccount = "+bob+" \r\n")
			s.write(gcloudDir+"active_config", "work\n")
		}},
		"CLOUDSDK_CONFIG": {bob, func(s *shell) {
			s.gcloudLogin(alice)
			s.write("other/legacy_credentials/"+bob+"/adc.json", s.google.UserFile(bob))
			s.write("other/configurations/config_default", "[core]\naccount = "+bob)
			s.export("CLOUDSDK_CONFIG=other")
		}},
		"gcloud's token variable": {bob, func(s *shell) {
			s.gcloudLogin(alice)
			s.export("CLOUDSDK_AUTH_ACCESS_TOKEN=" + s.google.AccessToken(bob))
		}},
		"gcloud's token file": {bob, func(s *shell) {
			s.configure("[auth]\ncredential_file_override = absent\naccess_token_file = " + s.write("token", s.google.AccessToken(bob)+"\r\n"))
		}},
		"gcloud's file override": {robot, func(s *shell) {
			s.gcloudLogin(alice)
			s.export("CLOUDSDK_AUTH_CREDENTIAL_FILE_OVERRIDE=" + s.write("key", s.google.KeyFile(s, robot)))
		}},
		"gcloud's impersonation": {robot, func(s *shell) {
			s.gcloudLogin(alice)
			s.configure("[core]\naccount = " + alice + "\n[auth]\nimpersonate_service_account = " + robot)
			s.google.AllowImpersonation(alice, robot)
		}},
		"a chain of delegates on a given token": {deployer, func(s *shell) {
			s.export("CLOUDSDK_AUTH_ACCESS_TOKEN=" + s.google.AccessToken(alice))
			s.options.Impersonate = robot + ", " + deployer
			s.google.AllowImpersonation(alice, robot)
			s.google.AllowImpersonation(robot, deployer)
		}},
		"gcloud on a VM":             {node, func(s *shell) { s.configure("[core]\naccount = " + node); s.google.SetMachine(node, time.Hour) }},
		"gcloud has the only login":  {robot, func(s *shell) { s.configure("[core]\naccount = " + robot); s.installGcloud(robot) }},
		"gcloud has reauthenticated": {alice, func(s *shell) { s.gcloudLogin(alice); s.google.Revoke(alice, "invalid_rapt"); s.installGcloud(alice) }},
		"--credentials terraform": {bob, func(s *shell) {
			s.gcloudLogin(alice)
			s.export("GOOGLE_OAUTH_ACCESS_TOKEN="+s.google.AccessToken(bob), "GOOGLE_CREDENTIALS=absent")
			s.options.Order = googleauth.OrderTerraform
		}},
		"--credentials adc": {bob, func(s *shell) {
			s.gcloudLogin(alice)
			s.write(adcFile, s.google.UserFile(bob))
			s.export("GOOGLE_CREDENTIALS=absent", "CLOUDSDK_AUTH_ACCESS_TOKEN=x")
			s.options.Order = googleauth.OrderADC
		}},
		"a token's path": {bob, func(s *shell) {
			s.write("token", s.google.AccessToken(bob))
			s.export("GOOGLE_OAUTH_ACCESS_TOKEN=token")
		}},
		"a key's contents": {robot, func(s *shell) {
			s.export("GOOGLE_CREDENTIALS=\n"+s.google.KeyFile(s, robot), "GOOGLE_APPLICATION_CREDENTIALS=absent")
		}},
		"a key's path, and Terraform's impersonation": {deployer, func(s *shell) {
			s.write("key", "\ufeff"+s.google.KeyFile(s, robot))
			s.export("GCLOUD_KEYFILE_JSON=~/key", "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT="+deployer)
			s.google.AllowImpersonation(robot, deployer)
		}},
		"federation": {deployer, func(s *shell) {
			s.write(adcFile, s.google.ExternalFile(fmt.Sprintf(`{"file":%q}`, s.write("jwt", s.google.SubjectToken("ci"))), deployer))
			s.google.AllowImpersonation("ci", deployer)
		}},
		"a federated user": {bob, func(s *shell) {
			s.write(adcFile, strings.Replace(s.google.UserFile(bob), `"authorized_user"`, fmt.Sprintf(`"external_account_authorized_user","token_url":%q`, s.google.URL+"/token"), 1))
		}},
		"an impersonated account's file": {deployer, func(s *shell) {
			s.write(adcFile, fmt.Sprintf(`{"type":"impersonated_service_account","service_account_impersonation_url":%q,"source_credentials":%s}`, s.google.ImpersonationURL(deployer), s.google.UserFile(alice)))
			s.google.AllowImpersonation(alice, deployer)
		}},
		"the metadata server, and not this process's variables": {node, func(s *shell) {
			s.Setenv("GOOGLE_APPLICATION_CREDENTIALS", s.write("key", s.google.KeyFile(s, robot)))
			s.google.SetMachine(node, time.Hour)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			row.prepare(s)
			token, err := s.token()
			if err != nil {
				t.Fatal(err)
			}
			if got, err := s.google.Verify(token.Value); got != row.want {
				t.Errorf("the token is of %q (%v), want %s", got, err, row.want)
			}
			if chain := s.mustChain(); token.Expires.IsZero() != chain.Offline || chain.Offline && !chain.MemoryOnly {
				t.Errorf("Expires = %v, Offline = %t, MemoryOnly = %t", token.Expires, chain.Offline, chain.MemoryOnly)
			}
		})
	}
}

func TestFailuresNameTheCauseAndQuoteNoSecret(t *testing.T) {
	export := func(pairs ...string) func(*shell) { return func(s *shell) { s.export(pairs...) } }
	for name, row := range map[string]struct {
		code    fault.Code
		phrase  string
		prepare func(*shell)
	}{
		"nothing":                   {fault.LoginRequired, "gcloud auth login", export()},
		"a logout, with ADC beside": {fault.LoginRequired, "--credentials", func(s *shell) { s.configure("[core]\n"); s.write(adcFile, s.google.UserFile(bob)) }},
		"an account with no login":  {fault.LoginRequired, "no login for " + bob, func(s *shell) { s.google.SetMachine(node, time.Hour); s.options.Account = bob }},
		"an unknown configuration":  {fault.Usage, `no configuration "x"`, export("CLOUDSDK_ACTIVE_CONFIG_NAME=x")},
		"a key in base64":           {fault.LoginRequired, "GOOGLE_CREDENTIALS", export("GOOGLE_CREDENTIALS=" + strings.Repeat(secret, 500))},
		"a key cut short":           {fault.Usage, "not valid JSON", export(`GOOGLE_CREDENTIALS={"private_key":"` + secret)},
		"contents for a path":       {fault.LoginRequired, "GOOGLE_APPLICATION_CREDENTIALS", export(`GOOGLE_APPLICATION_CREDENTIALS={"private_key":"` + secret + `"}`)},
		"a damaged key": {fault.Usage, "damaged", func(s *shell) {
			s.export(fmt.Sprintf(`GOOGLE_CREDENTIALS={"type":"service_account","client_email":"a","private_key":%q,"token_uri":%q}`, secret, s.google.URL))
		}},
		"another type":         {fault.Usage, "not supported", export(`GOOGLE_CREDENTIALS={"type":"gdch_service_account"}`)},
		"a header for a token": {fault.Usage, "bare token", export("GOOGLE_OAUTH_ACCESS_TOKEN=Bearer " + secret)},
		"a revoked login":      {fault.LoginRequired, "invalid_grant", export(`GOOGLE_CREDENTIALS={"type":"authorized_user","client_id":"a","client_secret":"b","refresh_token":"` + secret + `"}`)},
		"reauthentication":     {fault.LoginRequired, "gcloud auth login", func(s *shell) { s.gcloudLogin(alice); s.google.Revoke(alice, "rapt_required") }},
		"an outage":            {fault.Unavailable, "503", func(s *shell) { s.gcloudLogin(alice); s.google.SetOutage(http.StatusServiceUnavailable) }},
		"a rejected JWT": {fault.LoginRequired, "invalid_grant", func(s *shell) {
			s.write(adcFile, s.google.ExternalFile(fmt.Sprintf(`{"file":%q}`, s.write("jwt", secret)), ""))
		}},
		"denied impersonation": {fault.Refused, "serviceAccountTokenCreator", func(s *shell) { s.gcloudLogin(alice); s.options.Impersonate = robot }},
		"a dead token":         {fault.LoginRequired, "401", export("GOOGLE_OAUTH_ACCESS_TOKEN="+secret, "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT="+robot)},
		"a failing gcloud": {fault.LoginRequired, " failed: exit status 1", func(s *shell) {
			testbed.WriteScript(s, s.home+"/bin/gcloud", "echo "+secret+"; echo "+secret+" >&2; exit 1", "echo "+secret+"\necho "+secret+" 1>&2\nexit /b 1")
			s.options.Account = bob
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			row.prepare(s)
			_, err := s.token()
			if err == nil {
				t.Fatal("a token was obtained")
			}
			report := fault.From(err).Report()
			if strings.Contains(report, secret) {
				t.Fatal("the error quotes a secret")
			}
			if !fault.Is(err, row.code) || !strings.Contains(report, row.phrase) {
				t.Errorf("got exit %d, want %d with %q:\n%s", fault.From(err).Code, row.code, row.phrase, report)
			}
		})
	}
}

func TestTheKeyFollowsContents(t *testing.T) {
	s := newShell(t)
	key := func() string {
		var step sources.Inputs
		s.mustChain().Identify(&step)
		return fmt.Sprintf("%q %q", step.Encoded(), step.Secrets())
	}
	seen := map[string]bool{}
	changed := func(what string) {
		if seen[key()] {
			t.Errorf("%s left the key as it was", what)
		}
		seen[key()] = true
	}
	for _, account := range []string{alice, bob, bob} {
		s.gcloudLogin(account)
		changed("a new login")
	}
	s.configure("[core]\nproject = other\naccount = " + bob)
	if !seen[key()] {
		t.Error("the project changed the key")
	}
	s.options.Impersonate = robot
	changed("impersonation")

	if err := os.RemoveAll(filepath.Join(s.home, gcloudDir)); err != nil {
		t.Fatal(err)
	}
	s.write(adcFile, s.google.ExternalFile(`{"file":"jwt"}`, ""))
	for _, jwt := range []string{"one", "two"} {
		s.write("jwt", jwt)
		changed("a new subject token")
	}
	s.write(adcFile, s.google.ExternalFile(`{"environment_id":"aws1"}`, ""))
	for _, id := range []string{"A", "B"} {
		s.export("AWS_ACCESS_KEY_ID=" + id)
		changed("other AWS keys")
	}
}

func TestTheMetadataServersTokenHasWhatIsLeftOfItsLife(t *testing.T) {
	s := newShell(t)
	s.google.SetMachine(node, 5*time.Minute)
	token, err := s.token()
	if left := time.Until(token.Expires); err != nil || left > 5*time.Minute || left < 3*time.Minute || token.Subject != node || !s.mustChain().MemoryOnly {
		t.Errorf("got %v until %v, %v", token, token.Expires, err)
	}
}

func TestVariablesThatGcloudPassesOverAreWarnedOf(t *testing.T) {
	s := newShell(t)
	s.gcloudLogin(alice)
	s.export("GOOGLE_CREDENTIALS=" + secret)
	if warnings := fmt.Sprint(s.mustChain().Warnings); !strings.Contains(warnings, "--credentials terraform") || strings.Contains(warnings, secret) {
		t.Error("want a warning that names the flag and not the value")
	}
}
