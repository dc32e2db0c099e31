//go:build unix

package bench

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/kube-cred/kube-cred/internal/testbed"
	"github.com/kube-cred/kube-cred/internal/testbed/fakeazure"
	"github.com/kube-cred/kube-cred/internal/testbed/fakegoogle"
	"github.com/kube-cred/kube-cred/internal/testbed/openid"
)

const cachedRounds = 1000

func BenchmarkCachedCall(b *testing.B) {
	vault, google := testbed.StartVault(b, testbed.VaultOptions{}), fakegoogle.Start(b)
	azure, provider := fakeazure.Start(b), openid.Start(b, time.Hour)
	azure.SetApp("app", fakeazure.App{Secret: "example"})
	vault.PutKV(b, "cluster", testbed.Fields{"token": strings.Repeat("t", 900)})
	targets := []struct {
		name string
		args []string
	}{{"Vault", []string{"get", "prod"}}, {"EKS", eksArgs("demo")}, {"GKE", []string{"gke"}},
		{"AKS", []string{"aks", "--login", "spn", "--tenant-id", fakeazure.Tenant, "--client-id", "app", "--client-secret-file", "~/azure-secret"}},
		{"OIDC", []string{"oidc", "--issuer", provider.Issuer, "--issuer-ca", provider.CAFile, "--grant", "client-credentials", "--client-id", openid.Service, "--client-secret-file", "~/oidc-secret", "--access-token"}},
		{"a gateway token", []string{"file", "--path", "absent.yaml", "--gateway-port", strconv.Itoa(testbed.FreePort(b))}}}

	for _, build := range []struct{ name, programs, empty string }{
		{"as released", testbed.Bin(b), goBuild(b, []string{"CGO_ENABLED=0"}, "-trimpath", "-ldflags=-s -w", "./bench/testdata/empty")},
		{"from a plain go install", goBuild(b, nil, "./cmd/..."), goBuild(b, nil, "./bench/testdata/empty")},
	} {
		u := newUser(b)
		u.SetPairs(append(google.Env(), "PATH="+build.programs, "VAULT_ADDR="+vault.Addr)...)
		u.SetPairs(azure.Env()...)
		u.WriteFile("~/azure-secret", "example")
		u.WriteFile("~/oidc-secret", openid.ServiceSecret)
		u.WriteConfig("targets:\n  prod:\n    source: vault-kv\n    path: secret/cluster\n")
		u.WriteFile("~/.vault-token", vault.Token(b, vault.Policy(b, "read", "secret/data/cluster")))
		u.WriteFile("~/.config/gcloud/configurations/config_default", "[core]\naccount = dev@example.com\n")
		u.WriteFile("~/.config/gcloud/legacy_credentials/dev@example.com/adc.json", google.UserFile("dev@example.com"))
		contenders := []contender{{name: "empty Go program", user: u, argv: []string{build.empty + "/empty"}}}
		for _, t := range targets {
			u.Credential(t.args...)
			contenders = append(contenders, contender{name: "kube-cred, " + t.name, user: u, argv: kubeCred(t.args)})
		}
		medians := inTurn(b, cachedRounds, contenders...)
		title("A cached call, whole process, " + build.name)
		row(contenders[0].name, ms(medians[0]))
		for i := 1; i < len(contenders); i++ {
			r := ratio(medians[i], medians[0])
			row(contenders[i].name, ms(medians[i]), times(r), atMost(r, 1.4, "x"))
		}
		if official, ok := officialGKEPlugin(u); ok {
			medians = inTurn(b, cachedRounds/5, contenders[0], official)
			row(official.name, ms(medians[1]), times(ratio(medians[1], medians[0])))
		}
		u.MustRun("kube-cred", "gateway", "stop")
		info, err := os.Stat(build.programs + "/kube-cred")
		check(b, err)
		size := float64(info.Size()) / 1e6
		row("the plugin's size", fmt.Sprintf("%.2f MB", size), atMost(size, 3, " MB"))
	}
}

// officialGKEPlugin fills that plugin's cache by hand. With no gcloud on the
// user's PATH it can succeed only from there.
func officialGKEPlugin(u *testbed.User) (contender, bool) {
	path, err := exec.LookPath("gke-gcloud-auth-plugin")
	if err != nil {
		return contender{}, false
	}
	u.WriteFile("~/.kube/config", "current-context: gke\n")
	u.WriteFile("~/.kube/gke_gcloud_auth_plugin_cache", fmt.Sprintf(`{"current_context":"gke","access_token":"example","token_expiry":%q,"extra_args":""}`, time.Now().Add(time.Hour).UTC().Format(time.RFC3339)))
	return contender{name: "gke-gcloud-auth-plugin, from its cache", user: u, argv: []string{path}}, true
}

func BenchmarkFirstToken(b *testing.B) {
	u := newUser(b)
	medians := inTurn(b, 21,
		contender{user: u, argv: append([]string{testbed.Tool(b, "aws", "aws")}, eksArgs("demo")...)},
		contender{user: u, argv: kubeCred(eksArgs("demo")), prepare: func() {
			u.MustRun("kube-cred", "daemon", "stop")
			check(b, os.RemoveAll(filepath.Dir(socketOf(u))))
		}})
	faster := ratio(medians[0], medians[1])
	title("The first EKS token, with no daemon running and no cache file")
	row("aws eks get-token", ms(medians[0]))
	row("kube-cred", ms(medians[1]), times(faster)+" faster", atLeast(faster, 25, "x"))
}

func BenchmarkLargeInputs(b *testing.B) {
	withProfiles := func(size int) *testbed.User {
		u := newUser(b)
		u.SetPairs("AWS_PROFILE=dev")
		u.Unsetenv("AWS_ACCESS_KEY_ID")
		u.Unsetenv("AWS_SECRET_ACCESS_KEY")
		var config strings.Builder
		for i := 0; config.Len() < size; i++ {
			fmt.Fprintf(&config, "[profile account-%d]\nrole_arn = arn:aws:iam::%012d:role/admin\nsource_profile = dev\nregion = eu-west-1\n\n", i, i)
		}
		u.WriteFile("~/.aws/config", config.String()+"[profile dev]\nregion = eu-west-1\n")
		u.WriteFile("~/.aws/credentials", "[dev]\naws_access_key_id = AKIDEXAMPLE\naws_secret_access_key = example-secret-key\n")
		u.Credential(eksArgs("demo")...)
		return u
	}
	plain, large, crowded := withProfiles(0), withProfiles(200_000), withProfiles(0)
	fill(b, crowded, 1000)
	argv := kubeCred(eksArgs("demo"))
	medians := inTurn(b, cachedRounds, contender{user: plain, argv: argv}, contender{user: large, argv: argv}, contender{user: crowded, argv: argv})
	title("A cached EKS call from a profile")
	row("plain", ms(medians[0]))
	for i, name := range []string{"with a 200 kB ~/.aws/config", "with 1,000 entries cached"} {
		r := ratio(medians[i+1], medians[0])
		row(name, ms(medians[i+1]), times(r), atMost(r, 1.2, "x"))
	}
}
