//go:build unix && soak

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeaws"
)

var migratedCall = regexp.MustCompile(`(?s)args += (.*?)\n  }\n`)

// tokensAroundMigration returns the token of a module's data source, and that of
// the call which migrate writes for it. Either is "" if it fails.
func tokensAroundMigration(t *testing.T, u *testbed.User, module, token string) (before, after string) {
	t.Helper()
	tf := u.Terraform(testbed.TerraformCurrent, ".").WithMoreProviders()
	tf.User.WriteFile("main.tf", module+"output \"it\" { value = nonsensitive("+token+") }\n")
	tf.MustRun("init")
	if tf.Run("apply", "-auto-approve").Code == 0 {
		before = tf.MustRun("output", "-raw", "it")
	}
	tf.User.WriteFile("new/main.tf", module+"provider \"kubernetes\" {\n  token = "+token+"\n}\n")
	gatewayWant(t, tf.User.Run("kube-cred", "migrate", "--root", "new"), 0, "changed 1 provider block")
	tf.User.WriteFile("call/main.tf", "output \"it\" {\nvalue = {\nargs = "+migratedCall.FindStringSubmatch(tf.User.ReadFile("new/main.tf"))[1]+"\n}\n}\n")
	tf.MustRun("-chdir=call", "apply", "-auto-approve")
	var call struct {
		Args []string
		Env  map[string]string
	}
	daemonMust(t, json.Unmarshal([]byte(tf.MustRun("-chdir=call", "output", "-json", "it")), &call))
	for name, value := range call.Env {
		tf.User.Setenv(name, value)
	}
	if result := tf.User.Run("kube-cred", call.Args...); result.Code == 0 {
		after = testbed.ParseCredential(t, result.Stdout).Token
	}
	return before, after
}

// wantSameOrFailure lets kube-cred fail where the provider does not, but only in the
// rows that say so. Where the provider fails, there was no identity to keep.
func wantSameOrFailure(t *testing.T, before, after string, mayFail bool) {
	t.Helper()
	t.Logf("the provider is %s, and kube-cred %s", before, after)
	if after != before && before != "an error" && (after != "an error" || !mayFail) {
		t.Error("they differ")
	}
}

func TestSoakMigrateKeepsTheAWSProvidersIdentity(t *testing.T) {
	situations := awsOrderSituations()
	maps.Copy(situations, awsRoleSituations())
	situations["keys beside an SSO login"] = awsSituation{prepare: func(w awsWorld) {
		w.config(awsSSOSession)
		w.save(w.aws.SSOLogin(w.t, "work", time.Hour))
		w.credentials("[default]\n" + w.keys("stale"))
	}}
	situations["the older names of the keys"] = awsSituation{prepare: func(w awsWorld) {
		keys := w.aws.AddUser("old")
		w.SetPairs("AWS_ACCESS_KEY="+keys.ID, "AWS_SECRET_KEY="+keys.Secret)
		w.credentials("[default]\n" + w.keys("default"))
	}}
	for name, situation := range situations {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := plainAWSWorld(t)
			situation.prepare(w)
			var settings string
			if flag, value, _ := strings.Cut(situation.flags, " "); flag == "--profile" {
				settings = fmt.Sprintf("profile = %q\n", value)
			} else if flag == "--role" {
				settings = fmt.Sprintf("assume_role {\nrole_arn = %q\n}\n", value)
			}
			who := func(token string) string {
				signer, err := w.aws.Verify(token, "aws", "demo")
				if err != nil {
					return "an error"
				}
				_, name, _ := strings.Cut(signer.ARN, fakeaws.Account+":")
				return strings.Join(strings.Split(name, "/")[:2], "/") // without the session's name
			}
			before, after := tokensAroundMigration(t, w.User, "provider \"aws\" {\nregion = \"eu-west-1\"\nmax_retries = 1\n"+settings+"}\n"+`data "aws_eks_cluster_auth" "it" { name = "demo" }`+"\n", "data.aws_eks_cluster_auth.it.token")
			wantSameOrFailure(t, who(before), who(after), situation.want == "an error")
		})
	}
}

func TestSoakMigrateKeepsTheGoogleProvidersIdentity(t *testing.T) {
	const key, other = "key@acme.iam.gserviceaccount.com", "other@acme.iam.gserviceaccount.com"
	for _, settings := range []string{"", `credentials = file(pathexpand("~/key.json"))`, fmt.Sprintf("impersonate_service_account = %q", gkeDeployer)} {
		for _, variables := range []string{
			"", "GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_CREDENTIALS GOOGLE_APPLICATION_CREDENTIALS", "GOOGLE_OAUTH_ACCESS_TOKEN GOOGLE_APPLICATION_CREDENTIALS",
			"GOOGLE_CLOUD_KEYFILE_JSON GOOGLE_IMPERSONATE_SERVICE_ACCOUNT",
		} {
			t.Run(cmp.Or(strings.Split(settings, " ")[0], "nothing")+"/"+cmp.Or(variables, "gcloud's login"), func(t *testing.T) {
				t.Parallel()
				w := plainGKEWorld(t)
				w.gcloudLogin("gcloud@example.com")
				w.WriteFile("~/.config/gcloud/application_default_credentials.json", w.google.UserFile("adc@example.com"))
				w.WriteFile("~/key.json", w.google.KeyFile(t, key))
				w.SetPairs("HTTPS_PROXY="+w.google.URL, "NO_PROXY=127.0.0.1", "SSL_CERT_FILE="+w.google.CAFile)
				accounts := []string{key, "adc@example.com"}
				for name := range strings.FieldsSeq(variables) {
					account := strings.ToLower(name) + "@acme.iam.gserviceaccount.com"
					switch accounts = append(accounts, account); name {
					case "GOOGLE_OAUTH_ACCESS_TOKEN":
						w.Setenv(name, w.google.AccessToken(account))
					case "GOOGLE_IMPERSONATE_SERVICE_ACCOUNT":
						w.Setenv(name, other)
					default:
						w.Setenv(name, w.WriteFile(name+".json", w.google.KeyFile(t, account)))
					}
				}
				for _, account := range accounts {
					w.google.AllowImpersonation(account, gkeDeployer)
					w.google.AllowImpersonation(account, other)
				}
				who := func(token string) string {
					owner, _ := w.google.Verify(token)
					return cmp.Or(owner, "an error")
				}
				before, after := tokensAroundMigration(t, w.User, "provider \"google\" {\n"+settings+"\n}\n"+`data "google_client_config" "it" {}`+"\n", "data.google_client_config.it.access_token")
				if before == "" {
					t.Fatal("the provider has no token")
				}
				wantSameOrFailure(t, who(before), who(after), false)
			})
		}
	}
}
