package vault_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/fault"
	"github.com/kube-cred/kube-cred/internal/sources"
	"github.com/kube-cred/kube-cred/internal/sources/vault"
	"github.com/kube-cred/kube-cred/internal/testbed"
)

func TestExamplesAreValid(t *testing.T) {
	for _, definition := range vault.Definitions() {
		for _, example := range definition.Examples {
			_, err := parse(strings.Fields(example)[1:]...)
			noError(t, err)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for line, phrase := range map[string]string{
		"vault-kubernetes --role r --ttl 9m":                               "10m or more",
		"vault-kubernetes --role ../../sys/seal":                           "is a path",
		"vault-kubernetes --role r --mount a//b":                           "not a path",
		"vault-pki --role r --common-name n --ttl -1h":                     "less than a second",
		"vault-kv --path secret/../sys/mounts":                             "not a path",
		readStored + " --cert-field c":                                     "go together",
		readStored + " --cert-field c --key-field k --token-field t":       "exclude each other",
		readStored + " --kubeconfig-field k --ca-field c":                  "excludes",
		readStored + " --vault-addr vault.example.com:8200":                "https://",
		readStored + " --jwt-file f":                                       "set --auth to jwt or kubernetes",
		readStored + " --auth jwt":                                         "exactly one of",
		readStored + " --auth jwt --jwt-file f --jwt-env V":                "exactly one of",
		readStored + " --auth jwt --jwt-env SECRET.JWT.VALUE":              "not its value",
		readStored + " --auth kubernetes":                                  "--auth-role",
		readStored + " --auth approle":                                     "--role-id",
		readStored + " --auth approle --role-id r --secret-id-wrapped":     "--secret-id-file",
		readStored + " --auth cert --token-file f":                         "no use with --auth cert",
		readStored + " --auth cert --auth-mount ../sys":                    "not a path",
		readStored + " --vault-addr https://user:SECRET@vault.example.com": "no user",
	} {
		t.Run(line, func(t *testing.T) {
			_, err := parse(strings.Fields(line)...)
			wantHidden(t, wantFault(t, err, fault.Usage, phrase), "SECRET")
		})
	}
}

func TestBadEnvironment(t *testing.T) {
	for _, row := range []struct {
		pair, phrase string
		code         fault.Code
	}{
		{"VAULT_ADDR=", "no Vault address", fault.Usage},
		{"VAULT_ADDR=hvs.SECRET", "VAULT_ADDR is not a Vault address", fault.Usage},
		{"VAULT_CACERT=/absent/SECRET", noSuchFile("/absent/SECRET"), fault.Usage},
		{"VAULT_CACERT_BYTES=SECRET", "has no certificate", fault.Usage},
		{"VAULT_CLIENT_KEY=SECRET", "only one of", fault.Usage},
		{"VAULT_SKIP_VERIFY=SECRET", "neither true nor false", fault.Usage},
		{"VAULT_HEADERS={SECRET", "JSON", fault.Usage},
		{`VAULT_HEADERS={"x-vault-token":"SECRET"}`, "may not set", fault.Usage},
		{"VAULT_PROXY_ADDR=http://user:SECRET@%", "not a URL", fault.Usage},
		{"VAULT_TOKEN=hvs.SECRET\nsecond", "more than one line", fault.LoginRequired},
		{`VAULT_TOKEN="hvs.SECRET"`, "quotes", fault.LoginRequired},
		{"VAULT_TOKEN=" + strings.Repeat("SECRET", 20000), "64 KiB", fault.LoginRequired},
	} {
		t.Run(row.phrase, func(t *testing.T) {
			tg := newShell(t, row.pair, "VAULT_ADDR=https://vault.example.com").target(readStored)
			_, err := tg.source.Identify(tg.caller())
			wantHidden(t, wantFault(t, err, row.code, row.phrase), "SECRET")
		})
	}
}

func keyOf(steps ...sources.Inputs) string {
	var key strings.Builder
	for _, step := range steps {
		fmt.Fprintf(&key, "%q %q\n", step.Encoded(), step.Secrets())
	}
	return key.String()
}

func TestWhatDecidesALogin(t *testing.T) {
	sh := newShell(t, "VAULT_ADDR=https://vault.example.com", "VAULT_TOKEN=one")
	base := keyOf(sh.target(readStored).identity().Logins...)
	for pair, decides := range map[string]bool{
		"VAULT_TOKEN=two":                            true,
		"VAULT_ADDR=https://other.example.com":       true,
		"VAULT_AGENT_ADDR=unix:///run/agent.sock":    true,
		"VAULT_NAMESPACE=team":                       true,
		`VAULT_HEADERS={"X-Team":"a"}`:               true,
		"VAULT_SKIP_VERIFY=true":                     true,
		"VAULT_TLS_SERVER_NAME=vault":                true,
		"VAULT_PROXY_ADDR=http://proxy.example.com":  true,
		"VAULT_CACERT_BYTES=" + testbed.NewCA(t).PEM: true,
		"BAO_ADDR=https://vault.example.com":         true,
		"VAULT_ADDR=HTTPS://Vault.example.com:443/":  false,
		"VAULT_TOKEN=one\n":                          false,
		"VAULT_WRAP_TTL=1m":                          false,
		"VAULT_MAX_RETRIES=9":                        false,
		"BAO_TOKEN=two":                              false,
		"TF_WORKSPACE=staging":                       false,
	} {
		if differs := keyOf(sh.with(pair).target(readStored).identity().Logins...) != base; differs != decides {
			t.Errorf("%.40q changes the key: %t, want %t", pair, differs, decides)
		}
	}
}

func TestSourcesShareLoginsAndNotCredentials(t *testing.T) {
	sh := newShell(t, "VAULT_ADDR=https://vault.example.com", "JWT=a.b.c")
	logins, issues := map[string]bool{}, map[string]bool{}
	lines := []string{
		"vault-kv --path a/b", "vault-kv --path a/c", "vault-kv --path a/b --token-field t", "vault-kv --path a/b --ca-field c",
		"vault-kubernetes --role r", "vault-kubernetes --role s", "vault-kubernetes --role r --namespace n", "vault-kubernetes --role r --mount m",
		"vault-kubernetes --role r --ttl 1h", "vault-kubernetes --role r --audiences a", "vault-kubernetes --role r --cluster-role-binding",
		"vault-pki --role r --common-name a", "vault-pki --role r --common-name b", "vault-pki --role r --common-name a --ttl 1h",
		"vault-oidc --role r", "vault-oidc --role s",
	}
	for _, line := range lines {
		id := sh.target(line + " --auth jwt --jwt-env JWT").identity()
		logins[keyOf(id.Logins...)], issues[keyOf(id.Issue)] = true, true
	}
	wantCount(t, "logins", len(logins), 1)
	wantCount(t, "credentials", len(issues), len(lines))
}

func TestSecretFilesAsPeopleSaveThem(t *testing.T) {
	for _, flags := range []string{"--token-file", "--auth jwt --jwt-file", "--auth approle --role-id r --secret-id-file"} {
		t.Run(flags, func(t *testing.T) {
			sh := newShell(t, "VAULT_ADDR=https://vault.example.com")
			tg := sh.target(readStored+" "+flags, sh.home+"/secret")
			for _, content := range []string{"ab", "ab\n", "ab\r\n", "\ufeffab\r\n", "\n  ab \t\n\n", "\xff\xfea\x00b\x00\r\x00\n\x00"} {
				sh.file("secret", content)
				if got := tg.identity().Logins[0].Secrets(); len(got) != 1 || got[0] != "ab" {
					t.Errorf("%q is read as %q", content, got)
				}
			}
			for content, phrase := range map[string]string{"": "is empty", "# mine\nSECRET\n": "more than one line", "token SECRET": "spaces"} {
				sh.file("secret", content)
				_, err := tg.source.Identify(tg.caller())
				wantHidden(t, wantFault(t, err, fault.LoginRequired, phrase), "SECRET")
			}
			_, err := sh.target(readStored+" "+flags, "hvs.SECRET").source.Identify(sh.caller())
			wantHidden(t, wantFault(t, err, fault.LoginRequired, noSuchFile("absent"), "takes a path"), "SECRET")
		})
	}
}

// noSuchFile returns the system's words for that.
func noSuchFile(path string) string {
	_, err := os.Stat(path)
	return sources.WithoutPath(err).Error()
}
