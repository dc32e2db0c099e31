package oidc

import (
	"strings"
	"testing"

	"github.com/kube-cred/kube-cred/internal/sources"
)

const always = "oidc --issuer=https://id.example.com --client-id=k --scopes=openid"

func pluginUser(flags string) sources.KubeconfigUser {
	return sources.KubeconfigUser{Program: "kubectl", Args: strings.Fields("oidc-login get-token --oidc-issuer-url=https://id.example.com --oidc-client-id=k " + flags)}
}

func TestThePluginsFlagsCarryOver(t *testing.T) {
	for flags, want := range map[string]string{
		"--skip-open-browser --browser-command=firefox":                                                  " --skip-open-browser",
		"--log_file=/dev/null -v1 --open-url-after-authentication=/done --alsologtostderrthreshold=INFO": "",
		"--insecure-skip-tls-verify=false --force-refresh=false --token-cache-storage=keyring":           "",
		"--oidc-extra-scope=email,groups --oidc-use-access-token --token-cache-dir=/b":                   ",email,groups --session=/b --access-token",
		"--listen-address=127.0.0.1:8000 --listen-address=127.0.0.1:18000":                               "",
		"--listen-address=127.0.0.1:9000":                                                                " --redirect-url=http://localhost:9000",
		"--listen-address=0.0.0.0:8000":                                                                  " --redirect-url=http://localhost:8000 --listen-address=0.0.0.0:8000",
		"--listen-address=[::1]:8000":                                                                    " --redirect-url=http://localhost:8000 --listen-address=[::1]:8000",
		"--listen-address=127.0.0.1:9000,127.0.0.1:9001":                                                 " --redirect-url=http://localhost:0 --listen-address=127.0.0.1:9000 --listen-address=127.0.0.1:9001",
		"--listen-address=:80 --oidc-redirect-url=https://dev.example/cb":                                " --redirect-url=https://dev.example/cb --listen-address=:80",
		"--listen-address=:9000 --oidc-redirect-url-hostname=dev":                                        " --redirect-url=http://dev:0 --listen-address=:9000",
		"--oidc-redirect-url=http://localhost:8000/cb":                                                   " --redirect-url=http://localhost:8000/cb",
		"--oidc-redirect-url=http://localhost:9000":                                                      " --redirect-url=http://localhost:9000 --listen-address=127.0.0.1:8000 --listen-address=127.0.0.1:18000",
		"--authentication-timeout-sec=300":                                                               "",
		"--authentication-timeout-sec=1800":                                                              " --login-timeout=30m0s",
		"--oidc-pkce-method=no":                                                                          " --no-pkce",
		"--oidc-pkce-method=no --oidc-use-pkce":                                                          "",
		"--oidc-request-header=Origin=localhost":                                                         " --issuer-header=Origin=localhost",
		"--username=ada":                                                                                 " --grant=password --username=ada",
		"--grant-type=authcode --username=ada":                                                           "",
		"--grant-type=authcode-keyboard --oidc-redirect-url=urn:x":                                       " --grant=keyboard --redirect-url=urn:x",
		"--oidc-auth-request-extra-params=audience=a":                                                    " --auth-param=audience=a",
		"--oidc-auth-request-extra-params=audience=a --grant-type=device-code":                           " --grant=device",
	} {
		got, err := convert(pluginUser(flags))
		if err != nil || strings.Join(got.Args, " ") != always+want {
			t.Errorf("%s: %+v, %v", flags, got, err)
		} else if _, err := parsed(got.Args[1:]...); err != nil {
			t.Errorf("%s: %v", flags, err)
		}
	}
}

func TestUsersWithTheirOwnCacheDirectoriesStayApart(t *testing.T) {
	user := pluginUser("")
	user.Env = map[string]string{"KUBECACHEDIR": "/admin"}
	if got, err := convert(user); err != nil || strings.Join(got.Args, " ") != always+" --session=/admin/oidc-login" {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestAUserThatCannotBeServedIsToldWhy(t *testing.T) {
	for flags, want := range map[string]string{
		"--insecure-skip-tls-verify": "--certificate-authority", "--browser-command=firefox": "BROWSER",
		"--grant-type=implicit": "--grant-type", "--force-refresh": "force-refresh", "--password=hunter2": "--password",
		"--grant-type=authcode-keyboard": "--oidc-redirect-url", "--oidc-pkce-method=plain": "--oidc-pkce-method",
		"--token-cache-storage=none": "no token be cached", "--local-server-cert=c --local-server-key=k": "--local-server-cert",
		"--tls-renegotiation-once": "renegotiat", "--tls-renegotiation-freely": "renegotiat", "--a-later-flag": "a-later-flag",
		"--oidc-request-header=Authorization=hunter2": "secret", "--oidc-auth-request-extra-params=api_key=hunter2": "secret",
		"--certificate-authority=a --certificate-authority=b": "several CAs",
	} {
		if _, err := convert(pluginUser(flags)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: %v, want %q", flags, err, want)
		}
	}
}
