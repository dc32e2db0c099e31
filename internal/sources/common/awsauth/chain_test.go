package awsauth_test

import (
	"bytes"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/common/awsauth"
	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

const ssoConfig = "[default]\nsso_session = work\nsso_account_id = " + fakeaws.Account + "\nsso_role_name = dev\n" +
	"[sso-session work]\nsso_region = eu-west-1\nsso_start_url = https://example.awsapps.com/start\n"

func TestTheKeyCoversWhatTheIdentityUsesAndNoMore(t *testing.T) {
	s := newShell(t)
	alice, bob := s.aws.AddUser("alice"), s.aws.AddUser("bob")
	const role = "[default]\nrole_arn = arn:aws:iam::1:role/a\nsource_profile = base\n"
	s.write(".aws/config", role)
	s.write(".aws/credentials", "[base]\n"+alice.INI())
	before := s.key()

	s.write(".aws/config", role+"region = eu-west-1\n[profile other]\noutput = text\n")
	s.write(".aws/credentials", "[other]\n"+bob.INI()+"[base]\n"+alice.INI())
	s.export("AWS_REGION=us-west-2", "AWS_PAGER=", "EDITOR=ed")
	if s.key() != before {
		t.Error("another profile, a region or an unrelated variable changed the key")
	}
	seen := map[string]bool{before: true}
	changed := func(what string) {
		if seen[s.key()] {
			t.Errorf("%s left the key as it was", what)
		}
		seen[s.key()] = true
	}
	for _, line := range []string{"external_id = x", "role_session_name = x", "mfa_serial = x", "duration_seconds = 900"} {
		s.write(".aws/config", role+line)
		changed(line)
	}
	s.write(".aws/credentials", "[base]\n"+bob.INI())
	changed("new keys under the same name")
	bob.Secret = "wrong"
	s.write(".aws/credentials", "[base]\n"+bob.INI())
	changed("another secret for the same ID")
}

func TestOnlyKeysAtHandAreOfflineAndOnlyOwnSecretsReachTheDisk(t *testing.T) {
	const keys, role = "aws_access_key_id = A\naws_secret_access_key = B\n", "role_arn = arn:aws:iam::1:role/a\nsource_profile = default\n"
	for name, row := range map[string]struct {
		config, variable    string
		offline, memoryOnly bool
	}{
		"keys":      {config: keys, offline: true},
		"role":      {config: keys + role},
		"MFA":       {config: keys + role + "mfa_serial = x", memoryOnly: true},
		"container": {variable: "AWS_CONTAINER_CREDENTIALS_FULL_URI=http://127.0.0.1:1/", memoryOnly: true},
		"instance":  {variable: "AWS_EC2_METADATA_DISABLED=false", memoryOnly: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.write(".aws/config", "[default]\n"+row.config)
			s.export(row.variable, "AWS_EC2_METADATA_SERVICE_ENDPOINT="+s.aws.URL)
			if id := s.identity(); id.Logins[0].Offline != row.offline || id.MemoryOnly != row.memoryOnly {
				t.Errorf("Offline = %t, MemoryOnly = %t", id.Logins[0].Offline, id.MemoryOnly)
			}
		})
	}
}

func TestTheProcessEnvironmentIsNotTheCallers(t *testing.T) {
	t.Setenv("AWS_ACCESS_KEY_ID", "AKIADAEMON")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "x")
	newShell(t).mustFail(sources.LoginRequest{}, fault.LoginRequired, "no AWS credentials were found")
}

func TestExportedKeysThatBeatTheProfileAreWarnedOf(t *testing.T) {
	s := newShell(t)
	s.write(".aws/config", "[profile dev]\n")
	s.export(append(s.aws.AddUser("alice").Env(), "AWS_PROFILE=dev")...)
	if warnings := s.identity().Warnings; len(warnings) != 1 || !strings.Contains(warnings[0], "wins over AWS_PROFILE=dev") {
		t.Errorf("warnings = %q", warnings)
	}
}

func TestMFA(t *testing.T) {
	s := newShell(t)
	gate := s.aws.AddRole("gate", fakeaws.Role{NeedsMFA: true})
	admin := s.aws.AddRole("admin", fakeaws.Role{NeedsMFA: true, Trusts: []string{gate}})
	s.write(".aws/credentials", "[base]\n"+s.aws.AddUser("alice").INI())
	s.write(".aws/config", "[default]\nrole_arn = "+gate+"\nsource_profile = base\nmfa_serial = device\nduration_seconds = 43200\n"+
		"[profile admin]\nrole_arn = "+admin+"\nsource_profile = default\n")

	s.mustFail(sources.LoginRequest{}, fault.LoginRequired, "kube-cred login")
	s.mustFail(sources.LoginRequest{Person: testbed.Person{Types: secret}}, fault.Usage, "six digits")
	s.aws.SetMFACode("device", "123456")
	login := s.mustLogin(sources.LoginRequest{Person: testbed.Person{Types: "123456"}})
	if !login.Unrepeatable || time.Until(login.Expires) < 11*time.Hour {
		t.Errorf("Unrepeatable = %t, Expires = %v", login.Unrepeatable, login.Expires)
	}
	if again := s.mustLogin(sources.LoginRequest{Previous: &login}); !bytes.Equal(again.Data, login.Data) {
		t.Error("a session that takes a code was not returned as it is")
	}
	s.mustFail(sources.LoginRequest{Person: testbed.Person{Types: "123456"}}, fault.Refused, "a code works once")
	if calls := s.aws.Calls("AssumeRole"); calls != 2 {
		t.Errorf("%d AssumeRole calls, want one for each code", calls)
	}

	s.export("AWS_PROFILE=admin")
	s.aws.SetMFACode("device", "654321")
	login = s.mustLogin(sources.LoginRequest{Person: testbed.Person{Types: "654321"}})
	for range 2 {
		renewed := s.mustLogin(sources.LoginRequest{Previous: &login})
		if bytes.Equal(renewed.Data, login.Data) || !renewed.Unrepeatable || fakeaws.Principal(renewed.Subject) != admin {
			t.Fatalf("the role after the MFA one was not renewed: %v", renewed)
		}
		login = renewed
	}
}

func TestRefreshedLoginsAreSavedForTheCLI(t *testing.T) {
	for name, row := range map[string]struct {
		config, action, kept string
		login                func(*shell) fakeaws.CacheFile
	}{
		"aws sso login": {ssoConfig, "CreateToken", "registrationExpiresAt", func(s *shell) fakeaws.CacheFile { return s.aws.SSOLogin(s, "work", -time.Minute) }},
		"aws login": {"[default]\nlogin_session = me\n", "CreateOAuth2Token", "idToken", func(s *shell) fakeaws.CacheFile {
			return s.aws.ConsoleLogin(s, "me", "dev", 30*time.Second)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			s.write(".aws/config", row.config)
			saved := row.login(s)
			path := s.write(saved.Path, saved.Content)
			testbed.MakePrivate(t, path)
			for range 2 {
				if login := s.mustLogin(sources.LoginRequest{}); time.Until(login.Expires) < 10*time.Minute {
					t.Errorf("the keys end at %v", login.Expires)
				}
			}
			if !testbed.IsPrivate(t, path) || s.aws.Calls(row.action) != 1 || !strings.Contains(testbed.ReadFile(t, path), row.kept) {
				t.Errorf("want one refresh, saved privately with %s kept; got %d", row.kept, s.aws.Calls(row.action))
			}
			s.write(saved.Path, saved.Content) // whose refresh token is spent
			s.mustFail(sources.LoginRequest{}, fault.LoginRequired, name+" --profile default")
			if err := os.Remove(path); err != nil {
				t.Fatal(err)
			}
			s.mustFail(sources.LoginRequest{}, fault.LoginRequired, name+" --profile default")
		})
	}
}

func TestASilentInstanceIsAnOutageOnlyIfItAnsweredBefore(t *testing.T) {
	s := newShell(t)
	s.export(s.aws.Instance("node", "eu-west-1")...)
	login := s.mustLogin(sources.LoginRequest{})
	s.aws.SetOutage(http.StatusNotFound)
	s.mustFail(sources.LoginRequest{}, fault.LoginRequired, "no AWS credentials were found")
	s.mustFail(sources.LoginRequest{Previous: &login}, fault.Unavailable, "instance metadata")
}

func TestFailuresNameTheCauseAndQuoteNoSecret(t *testing.T) {
	config := func(lines string) func(*shell) { return func(s *shell) { s.write(".aws/config", "[default]\n"+lines) } }
	export := func(pairs ...string) func(*shell) { return func(s *shell) { s.export(pairs...) } }
	process := func(sh, batch string) func(*shell) {
		return func(s *shell) {
			config("credential_process = " + testbed.WriteScript(s, filepath.Join(s.home, "helper"), sh, batch))(s)
		}
	}
	role := func(policy fakeaws.Role, change func(*shell, *fakeaws.Keys)) func(*shell) {
		return func(s *shell) {
			keys := fakeaws.Keys{ID: "ASIA1", Secret: "right", SessionToken: secret}
			s.aws.AddKeys(keys)
			change(s, &keys)
			config(keys.INI() + "source_profile = default\nrole_arn = " + s.aws.AddRole("r", policy))(s)
		}
	}
	for name, row := range map[string]struct {
		prepare func(*shell)
		code    fault.Code
		phrase  string
	}{
		"a stray line":            {config(secret), fault.Usage, "line 2"},
		"a comment after a key":   {config("aws_access_key_id = A\naws_secret_access_key = " + secret + " # old"), fault.Usage, "no comment"},
		"a host for a region":     {export("AWS_REGION=example.com/"), fault.Usage, "region"},
		"half of the keys":        {export("AWS_ACCESS_KEY_ID=" + secret), fault.LoginRequired, "incomplete"},
		"keys past their end":     {export("AWS_ACCESS_KEY_ID=A", "AWS_SECRET_ACCESS_KEY="+secret, "AWS_CREDENTIAL_EXPIRATION=2020-01-02T03:04:05+00:00"), fault.LoginRequired, "expired at 2020-01-02"},
		"a JWT for a path":        {export("AWS_ROLE_ARN=arn:x", "AWS_WEB_IDENTITY_TOKEN_FILE="+secret), fault.LoginRequired, "AWS_WEB_IDENTITY_TOKEN_FILE"},
		"a remote agent in clear": {export("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI=@example.invalid/" + secret), fault.Usage, "neither HTTPS nor"},
		"a loop":                  {config("role_arn = a\nsource_profile = b\n[profile b]\nrole_arn = b\nsource_profile = default"), fault.Usage, "loop"},
		"a failing process":       {process("echo "+secret+"; echo "+secret+" >&2; exit 1", "echo "+secret+"\necho "+secret+" 1>&2\nexit /b 1"), fault.LoginRequired, "in a terminal"},
		"a babbling process":      {process("echo "+secret, "echo "+secret), fault.Other, "did not print JSON"},
		"a process's bad time":    {process(`echo '{"Version":1,"AccessKeyId":"A","SecretAccessKey":"B","Expiration":"`+secret+`"}'`, `echo {"Version":1,"AccessKeyId":"A","SecretAccessKey":"B","Expiration":"`+secret+`"}`), fault.Other, "Expiration"},
		"a denied role":           {role(fakeaws.Role{ExternalID: "x"}, func(*shell, *fakeaws.Keys) {}), fault.Refused, "not authorized"},
		"a wrong secret":          {role(fakeaws.Role{}, func(_ *shell, k *fakeaws.Keys) { k.Secret = "wrong" }), fault.LoginRequired, "SignatureDoesNotMatch"},
		"STS failing":             {role(fakeaws.Role{}, func(s *shell, _ *fakeaws.Keys) { s.aws.SetOutage(http.StatusServiceUnavailable) }), fault.Unavailable, "503"},
		"an empty answer":         {role(fakeaws.Role{}, func(s *shell, _ *fakeaws.Keys) { s.aws.SetOutage(http.StatusOK) }), fault.Unavailable, "without credentials"},
		"a rejected JWT": {func(s *shell) {
			s.export("AWS_ROLE_ARN="+s.aws.AddRole("r", fakeaws.Role{}), "AWS_WEB_IDENTITY_TOKEN_FILE="+s.write("jwt", secret))
		}, fault.LoginRequired, "InvalidIdentityToken"},
		"a rejected agent token": {func(s *shell) {
			url, _ := s.aws.Container("task")
			s.export("AWS_CONTAINER_CREDENTIALS_FULL_URI="+url, "AWS_CONTAINER_AUTHORIZATION_TOKEN="+secret)
		}, fault.LoginRequired, "401"},
		"a revoked SSO token": {func(s *shell) {
			saved := s.aws.SSOLogin(s, "work", time.Hour)
			s.write(saved.Path, saved.Content)
			s.write(".aws/config", ssoConfig)
			s.aws.EndLogins()
		}, fault.LoginRequired, "aws sso login"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShell(t)
			row.prepare(s)
			s.mustFail(sources.LoginRequest{}, row.code, row.phrase)
		})
	}
}

// The aws provider itself is the oracle for these in the soak tests.
func TestTheAWSProvidersOrderCanBeAskedFor(t *testing.T) {
	for name, prepare := range map[string]func(s *shell, wanted, other fakeaws.Keys){
		"keys beside an SSO login": func(s *shell, wanted, _ fakeaws.Keys) {
			s.write(".aws/config", ssoConfig)
			s.write(".aws/credentials", "[default]\n"+wanted.INI())
		},
		"keys beside a process": func(s *shell, wanted, _ fakeaws.Keys) {
			s.write(".aws/config", "[default]\ncredential_process = false\n"+wanted.INI())
		},
		"the older variables": func(s *shell, wanted, other fakeaws.Keys) {
			s.write(".aws/credentials", "[default]\n"+other.INI())
			s.export("AWS_ACCESS_KEY="+wanted.ID, "AWS_SECRET_KEY="+wanted.Secret, "AWS_PROFILE=")
		},
	} {
		s := newShell(t)
		wanted := s.aws.AddUser("wanted")
		prepare(s, wanted, s.aws.AddUser("other"))
		s.export("KUBE_CRED_AWS_ORDER=terraform")
		login, err := s.login(sources.LoginRequest{})
		if keys, _ := awsauth.KeysOf(login); keys.ID != wanted.ID {
			t.Errorf("%s: other keys, or %v", name, err)
		}
	}
	s := newShell(t)
	s.write(".aws/config", "[default]\nrole_arn = arn:aws:iam::1:role/a\ncredential_source = Ec2InstanceMetadata\n")
	s.export("KUBE_CRED_AWS_ORDER=terraform", "AWS_ROLE_ARN=arn:aws:iam::2:role/pod", "AWS_WEB_IDENTITY_TOKEN_FILE="+s.write("jwt", "jwt"))
	if account := s.mustChain().Account(); account != "2" {
		t.Errorf("a role's profile wins over the web identity: the account is %s", account)
	}
	s.export("KUBE_CRED_AWS_ORDER=sdk")
	if _, err := s.chain(); !fault.Is(err, fault.Usage) {
		t.Errorf("an unknown order: %v", err)
	}
}
