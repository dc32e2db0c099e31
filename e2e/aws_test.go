//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

// awsWorld is a user whose every request for AWS goes to the stand-in.
type awsWorld struct {
	*testbed.User
	t   *testing.T
	aws *fakeaws.Server
}

func newAWSWorld(t *testing.T) awsWorld {
	t.Helper()
	return awsWorldOf(t, testbed.NewUser(t))
}

// plainAWSWorld has the programs of [testbed.NewPlainUser].
func plainAWSWorld(t *testing.T) awsWorld {
	t.Helper()
	return awsWorldOf(t, testbed.NewPlainUser(t))
}

func awsWorldOf(t *testing.T, u *testbed.User) awsWorld {
	t.Helper()
	w := awsWorld{u, t, fakeaws.Start(t)}
	w.SetPairs(w.aws.Env()...)
	return w
}

func (w awsWorld) config(text string) { w.WriteFile("~/.aws/config", text) }

func (w awsWorld) credentials(text string) { w.WriteFile("~/.aws/credentials", text) }

func (w awsWorld) keys(user string) string { return w.aws.AddUser(user).INI() }

func (w awsWorld) export(user string) { w.SetPairs(w.aws.AddUser(user).Env()...) }

func (w awsWorld) save(file fakeaws.CacheFile) { w.WriteFile(file.Path, file.Content) }

// role returns the line that assumes a role, which trusts only the principal.
func (w awsWorld) role(name, trusted string) string {
	return "role_arn = " + w.aws.AddRole(name, fakeaws.Role{Trusts: []string{"arn:aws:iam::" + fakeaws.Account + ":" + trusted}}) + "\n"
}

// webRole returns a role and the file of the JWT that it admits.
func (w awsWorld) webRole(name string) (arn, path string) {
	return w.aws.AddRole(name, fakeaws.Role{WebIdentity: func(jwt string) bool { return jwt == "jwt-"+name }}), w.WriteFile(name+".jwt", "jwt-"+name)
}

func (w awsWorld) exportWebRole(name string) {
	arn, path := w.webRole(name)
	w.SetPairs("AWS_ROLE_ARN="+arn, "AWS_WEB_IDENTITY_TOKEN_FILE="+path)
}

// process returns the line of a helper that prints the user's keys if no shell
// has touched its arguments.
func (w awsWorld) process(user string) string {
	keys := w.aws.AddUser(user)
	script := fmt.Sprintf("#!/bin/sh\n[ \"$1|$2\" = '$HOME|#;' ] && echo '{\"Version\":1,\"AccessKeyId\":%q,\"SecretAccessKey\":%q}'\n", keys.ID, keys.Secret)
	return fmt.Sprintf("credential_process = %q $HOME #;\n", w.WriteFile("my helper", script))
}

func (w awsWorld) container(role string) {
	url, token := w.aws.Container(role)
	w.SetPairs("AWS_CONTAINER_CREDENTIALS_FULL_URI="+url, "AWS_CONTAINER_AUTHORIZATION_TOKEN=stale", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="+w.WriteFile("agent-token", token))
}

// outcome says who signed the token and for which host. The time in a default
// session name is left out.
func (w awsWorld) outcome(result testbed.Result, partition string) string {
	w.t.Helper()
	if result.Code != 0 {
		return "an error"
	}
	token := testbed.ParseCredential(w.t, result.Stdout).Token
	address, err := fakeaws.TokenURL(token)
	if err != nil {
		w.t.Fatal(err)
	}
	signer, err := w.aws.Verify(token, cmp.Or(partition, "aws"), "demo")
	if err != nil {
		return "rejected at " + address.Host
	}
	_, name, _ := strings.Cut(signer.ARN, fakeaws.Account+":")
	return regexp.MustCompile(`-\d{10}$`).ReplaceAllString(name, "") + " at " + signer.Host
}

const (
	awsSSOProfile = "[default]\nsso_account_id = " + fakeaws.Account + "\nsso_role_name = dev\n"
	awsSSOPortal  = "sso_region = eu-west-1\nsso_start_url = https://example.awsapps.com/start\n"
	awsSSOSession = awsSSOProfile + "sso_session = work\n[sso-session work]\n" + awsSSOPortal
)

// awsSituation is an environment, and what the AWS CLI makes of it.
type awsSituation struct {
	// want is followed by " at sts.eu-west-1.amazonaws.com", unless it names a host.
	want, flags, partition string
	prepare                func(w awsWorld)
}

func awsOrderSituations() map[string]awsSituation {
	profiles := func(pairs ...string) func(awsWorld) {
		return func(w awsWorld) {
			w.credentials("[default]\n" + w.keys("default") + "[dev]\n" + w.keys("dev"))
			w.SetPairs(pairs...)
		}
	}
	exported := func(pairs ...string) func(awsWorld) {
		return func(w awsWorld) { w.export("exported"); profiles(pairs...)(w) }
	}
	return map[string]awsSituation{
		"nothing":                            {want: "an error", prepare: func(awsWorld) {}},
		"--profile beats exported keys":      {want: "user/dev", flags: "--profile dev", prepare: exported()},
		"exported keys beat AWS_PROFILE":     {want: "user/exported", prepare: exported("AWS_PROFILE=dev")},
		"a missing AWS_PROFILE beside keys":  {want: "an error", prepare: exported("AWS_PROFILE=absent")},
		"an empty AWS_PROFILE":               {want: "an error", prepare: profiles("AWS_PROFILE=")},
		"an unknown AWS_DEFAULT_PROFILE":     {want: "an error", prepare: profiles("AWS_DEFAULT_PROFILE=absent")},
		"AWS_PROFILE beats the default one":  {want: "user/dev", prepare: profiles("AWS_PROFILE=dev", "AWS_DEFAULT_PROFILE=default")},
		"a key ID without its secret":        {want: "an error", prepare: profiles("AWS_ACCESS_KEY_ID=AKIAHALF")},
		"AWS_ACCESS_KEY is ignored":          {want: "user/default", prepare: profiles("AWS_ACCESS_KEY=AKIAOLD", "AWS_SECRET_KEY=old")},
		"AWS_CREDENTIAL_EXPIRATION has gone": {want: "an error", prepare: exported("AWS_CREDENTIAL_EXPIRATION=2020-01-01T00:00:00Z")},
		"AWS_SECURITY_TOKEN wins": {want: "assumed-role/dev/me", prepare: func(w awsWorld) {
			keys := w.aws.Session("dev", "me", time.Hour)
			w.SetPairs(append(keys.Env(), "AWS_SESSION_TOKEN=stale", "AWS_SECURITY_TOKEN="+keys.SessionToken)...)
		}},
		"other files, as people write them": {want: "user/dev", flags: "--profile dev", prepare: func(w awsWorld) {
			w.WriteFile("~/elsewhere", "; note\r\n[dev]\r\n"+w.keys("not-a-profile")+"[profile  \"dev\"]\r\n  s3 =\r\n    a = b\r\n  "+strings.NewReplacer("\n", " \r\n  ", " =", ":").Replace(w.keys("dev")))
			w.SetPairs("AWS_CONFIG_FILE=~/elsewhere", "AWS_SHARED_CREDENTIALS_FILE=absent")
		}},
		"a process beats keys in the config file":     {want: "user/process", prepare: func(w awsWorld) { w.config("[default]\n" + w.keys("config") + w.process("process")) }},
		"keys in the credentials file beat a process": {want: "user/default", prepare: func(w awsWorld) { profiles()(w); w.config("[default]\n" + w.process("process")) }},
		"the container":                 {want: "assumed-role/task/task", prepare: func(w awsWorld) { w.container("task"); w.SetPairs(w.aws.Instance("node", "us-west-2")...) }},
		"boto's file beats the machine": {want: "user/boto", prepare: func(w awsWorld) { w.container("task"); w.WriteFile("~/.boto", "[Credentials]\n"+w.keys("boto")) }},
		"AWS_CREDENTIAL_FILE": {want: "user/old", prepare: func(w awsWorld) {
			keys := w.aws.AddUser("old")
			w.Setenv("AWS_CREDENTIAL_FILE", w.WriteFile("old", "AWSAccessKeyId="+keys.ID+"\nAWSSecretKey="+keys.Secret+"\n"))
		}},
		"an SSO session, refreshed": {want: "assumed-role/dev/sso", prepare: func(w awsWorld) { w.config(awsSSOSession); w.save(w.aws.SSOLogin(w.t, "work", -time.Minute)) }},
		"SSO, logged out":           {want: "an error", prepare: func(w awsWorld) { w.config(awsSSOSession); profiles()(w) }},
		"old-style SSO": {want: "assumed-role/dev/sso", prepare: func(w awsWorld) {
			w.config(awsSSOProfile + awsSSOPortal)
			w.save(w.aws.SSOLogin(w.t, "https://example.awsapps.com/start", time.Hour))
		}},
		"aws login, refreshed": {want: "assumed-role/dev/console", prepare: func(w awsWorld) {
			w.config("[default]\nlogin_session = me\n")
			w.save(w.aws.ConsoleLogin(w.t, "me", "dev", -time.Minute))
		}},
	}
}

func awsRoleSituations() map[string]awsSituation {
	return map[string]awsSituation{
		"a role from the flag": {want: "assumed-role/admin/EKSGetTokenAuth", flags: "--role " + fakeaws.RoleARN("admin"), prepare: func(w awsWorld) {
			w.export("alice")
			w.role("admin", "user/alice")
		}},
		"a chain of profiles": {want: "assumed-role/admin/botocore-session", prepare: func(w awsWorld) {
			w.credentials("[base]\n" + w.keys("alice"))
			gate := w.aws.AddRole("gate", fakeaws.Role{ExternalID: "x:1"})
			w.config("[default]\nsource_profile = gate\n" + w.role("admin", "role/gate") + "[profile gate]\nsource_profile = base\nexternal_id = x:1\nrole_arn = " + gate)
		}},
		"a profile that is its own source": {want: "assumed-role/admin/me", prepare: func(w awsWorld) {
			w.credentials("[default]\n" + w.keys("alice"))
			w.config("[default]\nsource_profile = default\nrole_session_name = me\n" + w.role("admin", "user/alice"))
		}},
		"a source's keys beat its role": {want: "assumed-role/admin/botocore-session", prepare: func(w awsWorld) {
			w.config("[default]\nsource_profile = base\n" + w.role("admin", "user/alice") + "[profile base]\nsource_profile = base\n" + w.keys("alice") + w.role("gate", "user/alice"))
		}},
		"credential_source": {want: "assumed-role/admin/botocore-session", flags: "--profile ci", prepare: func(w awsWorld) {
			w.export("alice")
			w.config("[profile ci]\ncredential_source = Environment\n" + w.role("admin", "user/alice"))
		}},
		"a role with no source": {want: "an error", prepare: func(w awsWorld) { w.config("[default]\n" + w.keys("alice") + w.role("admin", "user/alice")) }},
		"web identity beats a profile's keys": {want: "assumed-role/pod/me", prepare: func(w awsWorld) {
			w.credentials("[default]\n" + w.keys("alice"))
			w.exportWebRole("pod")
			w.Setenv("AWS_ROLE_SESSION_NAME", "me")
		}},
		"a role profile beats web identity": {want: "assumed-role/admin/botocore-session", prepare: func(w awsWorld) {
			w.config("[profile dev]\nsource_profile = base\n" + w.role("admin", "user/alice") + "[profile base]\n" + w.keys("alice"))
			w.exportWebRole("pod")
			w.Setenv("AWS_PROFILE", "dev")
		}},
		"--profile passes over web identity": {want: "assumed-role/own/botocore-session", flags: "--profile dev", prepare: func(w awsWorld) {
			arn, path := w.webRole("own")
			w.config("[profile dev]\nrole_arn = " + arn + "\nweb_identity_token_file = " + path)
			w.exportWebRole("pod")
		}},
	}
}

func awsHostSituations() map[string]awsSituation {
	with := func(config string, pairs ...string) func(awsWorld) {
		return func(w awsWorld) {
			w.Unsetenv("AWS_DEFAULT_REGION")
			w.export("alice")
			w.config("[default]\n" + config)
			w.SetPairs(pairs...)
		}
	}
	const region = "region = eu-west-1\n"
	return map[string]awsSituation{
		"no region":            {want: "user/alice at sts.amazonaws.com", prepare: with("")},
		"AWS_REGION first":     {want: "user/alice at sts.us-east-1.amazonaws.com", prepare: with(region, "AWS_REGION=us-east-1", "AWS_DEFAULT_REGION=us-west-2", "AWS_STS_REGIONAL_ENDPOINTS=legacy")},
		"China":                {want: "user/alice at sts.cn-north-1.amazonaws.com.cn", flags: "--region cn-north-1", partition: "aws-cn", prepare: with(region)},
		"GovCloud with FIPS":   {want: "user/alice at sts.us-gov-west-1.amazonaws.com", partition: "aws-us-gov", prepare: with("region = us-gov-west-1", "AWS_USE_FIPS_ENDPOINT=true")},
		"FIPS in the profile":  {want: "user/alice at sts-fips.us-east-2.amazonaws.com", prepare: with("region = us-east-2\nuse_fips_endpoint = True")},
		"FIPS as a region":     {want: "user/alice at sts-fips.us-east-2.amazonaws.com", prepare: with("region = us-east-2-fips")},
		"dual-stack":           {want: "user/alice at sts.eu-west-1.api.aws", prepare: with(region, "AWS_USE_DUALSTACK_ENDPOINT=true")},
		"--endpoint-url":       {want: "user/alice", flags: "--endpoint-url https://sts.example.com", prepare: with(region)},
		"an endpoint and FIPS": {want: "rejected at sts.example.com", prepare: with(region, "AWS_ENDPOINT_URL=https://sts.example.com", "AWS_USE_FIPS_ENDPOINT=true")},
		"a services section":   {want: "rejected at sts.example.com", prepare: with(region + "endpoint_url = https://example.com\nservices = s\n[services s]\nsts =\n  endpoint_url = https://sts.example.com/")},
		"ignored endpoints":    {want: "user/alice", prepare: with(region, "AWS_ENDPOINT_URL_STS=https://sts.example.com", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true")},
		"the instance's role and region": {want: "assumed-role/node/i-0123456789abcdef0 at sts.us-west-2.amazonaws.com", prepare: func(w awsWorld) {
			w.Unsetenv("AWS_DEFAULT_REGION")
			w.SetPairs(w.aws.Instance("node", "us-west-2")...)
		}},
	}
}

// Each tool gets a world of its own, so neither gains from the other's caches.
func TestAWSCLIAgreesOnIdentityAndHost(t *testing.T) {
	t.Parallel()
	for _, situations := range []map[string]awsSituation{awsOrderSituations(), awsRoleSituations(), awsHostSituations()} {
		for name, situation := range situations {
			want := situation.want
			if want != "an error" && !strings.Contains(want, " at ") {
				want += " at sts.eu-west-1.amazonaws.com"
			}
			for _, program := range []string{"kube-cred", "aws"} {
				t.Run(program+"/"+name, func(t *testing.T) {
					t.Parallel()
					path := program
					if program == "aws" {
						path = testbed.Tool(t, "aws", "aws")
					}
					w := plainAWSWorld(t)
					w.Setenv("AWS_DEFAULT_REGION", "eu-west-1")
					situation.prepare(w)
					result := w.Run(path, strings.Fields("--output json eks get-token --cluster-name demo "+situation.flags)...)
					if got := w.outcome(result, situation.partition); got != want {
						t.Errorf("got %s, want %s\n%s", got, want, result.Stderr)
					}
				})
			}
		}
	}
}

func TestAWSCLIReadsTheLoginsThatWeRefresh(t *testing.T) {
	t.Parallel()
	cli, w := testbed.Tool(t, "aws", "aws"), newAWSWorld(t)
	w.config(awsSSOSession + "[profile console]\nlogin_session = me\n")
	w.save(w.aws.SSOLogin(t, "work", -time.Minute))
	w.save(w.aws.ConsoleLogin(t, "me", "dev", -time.Minute))
	for _, profile := range []string{"default", "console"} {
		args := strings.Fields("eks get-token --cluster-name demo --region eu-west-1 --profile " + profile)
		if ours, theirs := w.outcome(w.Run("kube-cred", args...), ""), w.outcome(w.Run(cli, args...), ""); ours != theirs || !strings.HasPrefix(ours, "assumed-role/dev/") {
			t.Errorf("profile %s: we got %s, and then the CLI %s", profile, ours, theirs)
		}
	}
}

func TestAWSQueriesPrintAsTheCLIsDo(t *testing.T) {
	t.Parallel()
	w := newAWSWorld(t)
	w.export("alice")
	run := func(flags string) string {
		return w.MustRun("kube-cred", strings.Fields("eks get-token --cluster-name demo "+flags)...)
	}
	token := testbed.ParseCredential(t, run("")).Token
	var status testbed.Credential
	if run("--output text --query status.token") != token+"\n" || json.Unmarshal([]byte(run("--query status")), &status) != nil || status.Token != token {
		t.Error("a query did not print the token")
	}
	w.MustFail(2, strings.Fields("eks get-token --cluster-name demo --output yaml"), "json", "text")
}
